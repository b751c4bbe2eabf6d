"""Builds the retrieval tables from a reader's samples, and finds what is wrong with them."""

import json
from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, replace
from pathlib import Path

from crossground.data.class_names import spoken
from crossground.data.names import fold, notice_lookalikes
from crossground.data.pictures.image_checks import size_or_fault
from crossground.data.tables import SPLITS, RetrievalTables
from crossground.data.tabular.catalogue import Row
from crossground.errors import Faults, counted
from crossground.runtime.progress import progress

MIN_TRAINING_PER_CLASS = 2  # a drawn split tests a class only if it has more
MIN_WITHOUT_CLASSES = 4
CLASS_TEXT = "a photo of a {}"


@dataclass(eq=False)
class Sample:
    where: str  # file and row, for messages
    id: str
    label: str | None
    split: str | None = None
    path: Path | None = None
    text: str | None = None
    image_id: str | None = None
    primary: bool = True
    row_id: str | None = None  # the id that a user's table gives
    columns: str | None = None  # that row's cells, as JSON
    group: str | None = None  # the user's name for the product or patient that it shows
    fold: str | None = None
    class_name: str | None = None  # the label as the user spelled it


def tables_from_rows(
    rows: Iterable[Row], faults: Faults, origins: Mapping[str, str] | None = None
) -> RetrievalTables:
    """Builds the retrieval tables from the rows of a user's table.

    Each row is a text. An image may have several rows.
    """
    images, texts, counts = dict[str, Sample](), [], Counter[str]()
    for row in rows:
        where, key, label = row.where, row.image, row.label and fold(row.label)
        image = Sample(where, key, label, row.split, row.path, class_name=row.label)
        image = images.setdefault(key, image)
        if (row.split, label) != (image.split, image.label):
            what, here = ("split", row.split) if row.split != image.split else ("label", label)
            cause = f"{key} has the {what} '{here}' here, '{getattr(image, what)}' at {image.where}"
            if not row.caption:
                faults.bad_row(where, cause, f"Give all the rows of a picture one {what}.")
            continue
        text_id = f"{key}#{counts[key]}"
        if row.id:
            text_id = f"{row.id}#{row.caption}" if row.caption else row.id
        text = Sample(where, text_id, label, row.split, None, row.text, key, row_id=row.id)
        text.columns, text.group = json.dumps(row.columns, ensure_ascii=False), row.group
        texts.append(text)
        counts[key] += 1
    origins = dict.fromkeys(SPLITS, "the split column") | dict(origins or {})
    return build_tables(list(images.values()), texts, faults, origins)


def tables_from_classes(
    images: list[Sample], text: str, faults: Faults, origins: Mapping[str, str]
) -> RetrievalTables:
    """Builds the retrieval tables from pictures that have a class and no text.

    Each gets `text` with its class's name for `{}`. That describes no picture in particular, so it
    is paired with none.
    """
    texts = []
    for number, image in enumerate(images):
        # A group keeps the text in its picture's split.
        image.group = f"group {image.group}" if image.group else str(number)
        worded = text.replace("{}", spoken(image.class_name or ""))
        texts.append(replace(image, id=f"{image.id}#0", path=None, text=worded, image_id=image.id))
    tables = build_tables(images, texts, faults, origins)
    tables.texts["image_id"] = None  # it has served to leave a text out with its picture
    return tables


def build_tables(
    images: list[Sample],
    texts: list[Sample],
    faults: Faults,
    origins: Mapping[str, str] | None = None,
) -> RetrievalTables:
    """Checks the samples and returns their tables, or raises an error with every fault.

    `origins` says where each given split came from, such as "the folder valid/".
    """
    import pandas as pd

    from crossground.data.schemas import GALLERY_IMAGES, GALLERY_TEXTS

    notice_lookalikes((sample.label for sample in [*images, *texts]), faults)
    origins = _with_a_test_split([*images, *texts], dict(origins or {}))
    samples = _Samples(images, texts, faults)
    samples.drop(_repeated_ids(images, "image", faults) | _repeated_ids(texts, "text", faults))
    samples.drop(_empty_texts(samples.texts, faults))
    samples.drop(_unreadable(samples.images, faults))
    samples.leave_out(_stray_classes(samples.images, faults))
    untrained = _untrained_classes(samples.images, "image", faults)
    samples.drop(untrained)
    named = {sample.label for sample in untrained}
    others = [text for text in samples.texts if text.label not in named]
    samples.drop(_untrained_classes(others, "text", faults))
    samples.drop(_one_sided_classes(samples.images, samples.texts, faults))
    for side, kind in ((samples.images, "image"), (samples.texts, "text")):
        if not faults.messages:  # else the rows that could not be read may be all that is lacking
            _check_whole([sample for sample in side if sample.primary], kind, faults)
    faults.raise_any()
    paths = [image.path and str(image.path) for image in samples.images]
    return RetrievalTables(
        pd.DataFrame(map(vars, samples.images)).assign(path=paths)[GALLERY_IMAGES.names],
        pd.DataFrame(map(vars, samples.texts))[GALLERY_TEXTS.names],
        faults=faults,
        origins=origins,
    )


def _with_a_test_split(samples: list[Sample], origins: dict[str, str]) -> dict[str, str]:
    """Makes the validation split the test split if there is none, and returns the origins.

    Settings are chosen on folds of the training split, so a lone `val` is free to test on.
    """
    given = {sample.split for sample in samples}
    if "test" in given or "val" not in given:
        return origins
    for sample in samples:
        if sample.split == "val":
            sample.split = "test"
    origin = origins.get("val", "the data's own split")
    return origins | {"test": f"{origin} (the validation split, since there is no test split)"}


class _Samples:
    def __init__(self, images: list[Sample], texts: list[Sample], faults: Faults) -> None:
        self.images = images
        self.texts = texts
        self.faults = faults

    def leave_out(self, labels: set[str]) -> None:
        self.images = [image for image in self.images if image.label not in labels]
        self.texts = [text for text in self.texts if text.label not in labels]

    def drop(self, bad: set[Sample]) -> None:
        """Leaves out bad samples, if bad rows are skipped.

        A picture's texts go with it, and it goes with its last text.
        """
        if not (bad and self.faults.skip):
            return
        listed = {sample.where for sample in bad}
        paired = {text.image_id for text in self.texts}
        images = {image.id: image for image in self.images if image not in bad}
        texts = [
            text
            for text in self.texts
            if text not in bad and (text.image_id is None or text.image_id in images)
        ]
        alone = paired - {text.image_id for text in texts}
        before = [*self.images, *self.texts]
        self.images = [image for image in images.values() if image.id not in alone]
        self.texts = texts
        kept = {*self.images, *self.texts}
        for sample in before:
            if sample not in kept and sample.where not in listed:
                listed.add(sample.where)
                self.faults.bad_row(sample.where, "what it is paired with was left out")


def _repeated_ids(samples: list[Sample], kind: str, faults: Faults) -> set[Sample]:
    first: dict[str, Sample] = {}
    repeats = [sample for sample in samples if first.setdefault(sample.id, sample) is not sample]
    for sample in repeats:
        cause = f"{kind} id '{sample.id}' repeats {first[sample.id].where}"
        faults.bad_row(sample.where, cause, "Give each row an id of its own, or none an id.")
    return set(repeats)


def _empty_texts(texts: list[Sample], faults: Faults) -> set[Sample]:
    empty = [text for text in texts if text.text is not None and not text.text.strip()]
    for text in empty:
        faults.bad_row(text.where, "the text is empty")
    return set(empty)


def _unreadable(images: list[Sample], faults: Faults) -> set[Sample]:
    return {
        image
        for image in progress(images, "Checking images")
        if image.path and not size_or_fault(image.where, image.path, faults)
    }


def _without_training(samples: list[Sample]) -> dict[str, list[Sample]]:
    """Returns the classes that a given split only holds out, with their samples."""
    classes = defaultdict(list)
    for sample in samples:
        if sample.primary and sample.label:
            classes[sample.label].append(sample)
    return {
        label: members
        for label, members in classes.items()
        if all(member.split not in (None, "train") for member in members)
    }


def _stray_classes(images: list[Sample], faults: Faults) -> set[str]:
    """Finds the classes whose one or two pictures a random split left out of training."""
    untrained = _without_training(images)
    stray = {label for label in untrained if len(untrained[label]) <= MIN_TRAINING_PER_CLASS}
    if stray:
        faults.notice(
            f"Left out {counted(len(stray), 'class', 'classes')} with no picture in training, and "
            f"only one or two elsewhere. The first is '{min(stray)}'."
        )
    return stray


def _untrained_classes(samples: list[Sample], kind: str, faults: Faults) -> set[Sample]:
    untrained = _without_training(samples)
    for label, members in untrained.items():
        cause = f"class '{label}' has no {kind} in training"
        for member in members if faults.skip else members[:1]:
            faults.bad_row(
                member.where,
                cause,
                "Add one to the training split, or spell the class as the training rows do.",
            )
    return {member for members in untrained.values() for member in members}


def _one_sided_classes(images: list[Sample], texts: list[Sample], faults: Faults) -> set[Sample]:
    found = set()
    for these, others, lacking in ((images, texts, "text"), (texts, images, "image")):
        known = {sample.label for sample in others}
        for sample in these:
            if others and sample.label not in known:
                cause = f"class '{sample.label}' has no {lacking}"
                faults.bad_row(sample.where, cause, "Give both modalities the same classes.")
                found.add(sample)
    return found


def _check_whole(samples: list[Sample], kind: str, faults: Faults) -> None:
    labels = {sample.label for sample in samples}
    has_split = any(sample.split for sample in samples)
    usable = sum(sample.split in (None, "train") for sample in samples)
    least = MIN_WITHOUT_CLASSES if has_split else 2 * MIN_WITHOUT_CLASSES
    if not samples:
        faults.add(faults.subject, f"there is no {kind}")
    elif None in labels and usable < least:
        faults.add(faults.subject, f"{usable} {kind}s are too few to train on; it needs {least}")
    elif None not in labels and len(labels) == 1:
        cause = f"every {kind} has the same label; give two classes, or no label column"
        faults.add(samples[0].where, cause)
    if has_split and not any(sample.split == "test" for sample in samples):
        faults.add(faults.subject, f"no {kind} is in the test split")
