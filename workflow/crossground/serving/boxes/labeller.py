"""Boxes every instance of some names in a photo, or in every photo of a folder."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from math import ceil
from pathlib import Path
from typing import Literal

from crossground.data.names import fold
from crossground.data.pictures.images import checked_size
from crossground.data.pictures.photos import list_photos
from crossground.encoders.detectors.base import FOUND
from crossground.encoders.stored import Picture
from crossground.errors import InputError
from crossground.runtime.progress import progress
from crossground.serving.boxes.box_files import WRITERS
from crossground.serving.boxes.box_model import BoxModel, open_box_model
from crossground.serving.boxes.found import Instance, Labelled
from crossground.serving.boxes.label_names import class_name, listable_photos
from crossground.specs.settings import unknown
from crossground.store.guard import Output
from crossground.store.place import store_folder
from crossground.store.private_paths import without_folders

__all__ = ["Instance", "Labelled", "Labeller", "Labelling"]

MOST_SAMPLED, CAUSES_NAMED = 300, 3
REMEDY = "move it away, or choose another --out"


@dataclass
class Labelling:
    """Sums up the labelling of a folder.

    Attributes:
        model: The model's name, without the folders that it lies in.
        photos: How many photos were labelled.
        empty: How many of those got no box.
        counts: The number of boxes for each name, in the order of the names.
        sample: At most 300 evenly spaced photos, with their boxes.
        skipped: The cause for each file that was left out, by its path from the folder.
    """

    model: str
    photos: int
    counts: dict[str, int]
    skipped: dict[str, str]
    empty: int = 0
    sample: list[Labelled] = field(default_factory=list)

    @property
    def names(self) -> list[str]:
        """The names that were boxed."""
        return list(self.counts)

    def summary(self) -> str:
        """Returns the counts as a sentence."""
        found = ", ".join(f"{count:,} {name}" for name, count in self.counts.items())
        return f"Photos: {self.photos:,}, of which {self.empty:,} got no box. Boxes: {found}."


class Labeller:
    """Boxes every instance of some names, as `crossground label` does.

    The model is opened on first use, so that bad input is refused before anything is downloaded.

    Args:
        model: A folder that a run exported to `results/<name>/models/localization/`; or a detector,
            as a folder or a Hugging Face name. By default, a pretrained OWL-ViT.
        device: `auto`, `cpu`, `cuda` or `mps`.
        feature_store: Where the work on each photo is kept, if not in the default store.

    Example:
        ::

            labelling = Labeller().label("photos", "boxes.json", ["dog", "red car"])
            print(labelling.counts["dog"])
    """

    def __init__(
        self,
        model: str | Path | None = None,
        device: str = "auto",
        feature_store: str | Path | None = None,
    ) -> None:
        self._source, self._device, self._store = model, device, store_folder(feature_store)

    @cached_property
    def _model(self) -> BoxModel:
        return open_box_model(self._source, self._device, self._store)

    @property
    def name(self) -> str:
        """The model that answers."""
        return self._model.name

    @property
    def classes(self) -> list[str]:
        """The names that the model was trained on, if any. Other names are found zero-shot."""
        return list(self._model.classes)

    def find(
        self, image: str | Path, names: str | Sequence[str] = (), threshold: float = FOUND
    ) -> dict[str, list[Instance]]:
        """Returns the instances of each name in one photo, best first.

        Args:
            image: The photo's file.
            names: What to box. By default, a trained detector's classes.
            threshold: The least score of a box that is kept, from 0 to 1.
        """
        _check_threshold(threshold)
        picture = Picture(str(image), checked_size(image))
        wanted = self._wanted(names)
        (found,) = self._model.instances([picture], wanted, threshold)
        return dict(zip(wanted, found, strict=True))

    def label(
        self,
        folder: str | Path,
        out: str | Path,
        names: str | Sequence[str] = (),
        format: Literal["coco", "yolo", "voc"] = "coco",
        threshold: float = FOUND,
    ) -> Labelling:
        """Boxes the photos in a folder and below it, and writes the boxes for a labelling tool.

        Args:
            folder: The photos. Files that cannot be read are left out, and listed in the result.
            out: A JSON file for `coco`, and a folder for `yolo` and `voc`. Only an earlier output
                that nobody has edited is replaced.
            names: What to box. By default, a trained detector's classes.
            format: The form of the boxes.
            threshold: The least score of a box that is kept, from 0 to 1.
        """
        folder = Path(folder)
        _check_threshold(threshold)
        output = _checked_output(folder, Path(out), format)
        photos, skipped = _readable_photos(folder)
        if format != "coco":
            photos = listable_photos(folder, photos, skipped)
        if not photos:
            causes = [f"{name}: {cause}" for name, cause in skipped.items()][:CAUSES_NAMED]
            raise InputError("; ".join([f"{folder}: holds no photo that can be read", *causes]))
        wanted = self._wanted(names)
        labelling = Labelling(
            without_folders(self.name), len(photos), dict.fromkeys(wanted, 0), skipped
        )
        with output.writing() as scratch:
            labelled = self._labelled(photos, threshold, labelling)
            WRITERS[format](scratch, labelled, wanted, labelling.model)
        return labelling

    def _wanted(self, names: str | Sequence[str]) -> list[str]:
        """Returns each distinct name once, or else the model's classes."""
        given = map(class_name, [names] if isinstance(names, str) else names)
        if wanted := list({fold(name): name for name in given if name}.values()):
            return wanted
        if not self._source:
            raise InputError(
                'name what to box, as in: crossground label photos dog "red car" --out boxes.json'
            )
        if not self.classes:
            raise InputError(f"{self.name}: has no classes of its own; name what to box")
        return self.classes

    def _labelled(
        self, photos: dict[str, Picture], threshold: float, labelling: Labelling
    ) -> Iterator[Labelled]:
        """Yields each photo with its boxes, and counts them in `labelling` as they pass."""
        found = self._model.instances(list(photos.values()), labelling.names, threshold)
        boxed = progress(zip(photos.items(), found, strict=True), "Labelling", len(photos))
        for number, ((name, picture), instances) in enumerate(boxed):
            photo = Labelled(name, Path(picture.path), picture.size, instances)
            for wanted, boxes in zip(labelling.names, instances, strict=True):
                labelling.counts[wanted] += len(boxes)
            if not any(instances):
                labelling.empty += 1
            if number % ceil(len(photos) / MOST_SAMPLED) == 0:
                labelling.sample.append(photo)
            yield photo


def _check_threshold(threshold: float) -> None:
    if not 0 <= threshold <= 1:
        raise InputError(f"the threshold is a score from 0 to 1, not {threshold}")


def _checked_output(folder: Path, out: Path, format: str) -> Output:
    """Returns the guarded output, once it is known that the boxes may be written there."""
    if format not in WRITERS:
        raise InputError(unknown("format", format, WRITERS))
    if out.name in ("", ".."):
        raise InputError(f"{out}: give --out a name of its own")
    if out.exists() and out.is_dir() == (format == "coco"):
        raise InputError(f"{out}: --out is a file for coco, and a folder for yolo and voc")
    if format == "yolo" and out.resolve().is_relative_to(folder.resolve()):
        raise InputError(f"{out}: it gets copies of the photos, so put it outside {folder}")
    try:
        out.parent.mkdir(parents=True, exist_ok=True)
    except OSError as error:
        raise InputError(f"{out.parent}: cannot be made a folder ({error.strerror})") from None
    output = Output(out, REMEDY)
    output.check()
    return output


def _readable_photos(folder: Path) -> tuple[dict[str, Picture], dict[str, str]]:
    """Returns the photos by their paths from the folder, and the cause for each file left out."""
    if not folder.is_dir():
        raise InputError(f"{folder}: no such folder")
    listing, photos = list_photos(str(folder)), {}
    for name in progress(listing.names, "Checking photos"):
        try:
            photos[name] = Picture(str(folder / name), checked_size(folder / name))
        except InputError as error:
            listing.skipped[name] = str(error).removeprefix(f"{folder / name}: ")
    return photos, listing.skipped
