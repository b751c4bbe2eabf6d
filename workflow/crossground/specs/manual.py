"""The reference part of docs/configuration.md, written from the settings and the records."""

import json
from collections.abc import Iterator, Mapping
from typing import Any, Literal, get_args, get_origin

from pydantic_core import to_jsonable_python
from tabulate import tabulate

from crossground.specs.catalogue import ROLES, list_parts
from crossground.specs.config import Config
from crossground.specs.loading import load_config
from crossground.specs.part_settings import (
    DatasetSettings,
    LocalizationData,
    RetrievalData,
    TrainingSettings,
)
from crossground.specs.parts import Part
from crossground.specs.settings import Settings

LONGEST_DEFAULT = 90
ABILITIES = {
    "needs_classes": "It needs classes.",
    "needs_shared_space": "It needs both encoders to come from one model.",
    "reads_gallery_labels": "It reads the gallery's labels.",
    "plain": "It always runs where it can.",
    "needs_gpu": "By default it runs only with a GPU.",
    "always": "It runs even if the config does not list it.",
    "fitted_per_split": "It is fitted on each split's training texts.",
    "proposes_boxes": "It finds its own boxes.",
    "encoders": "Its regions are stored, so new names are quick and a run can train on it.",
}
Row = tuple[str, str, str]


def reference() -> str:
    """Lists every key, and every installed part with its settings, as Markdown."""
    defaults = load_config({}).as_dict()
    blocks = ["## Top level", _table(_rows(Config, defaults)), "## `datasets.<name>`"]
    blocks.append(
        "Each data set names its `format`. These keys apply to every retrieval format, every "
        "localization format, or both."
    )
    shared = {"": DatasetSettings, "Retrieval. ": RetrievalData, "Localization. ": LocalizationData}
    listed: dict[str, Row] = {}
    for track, model in shared.items():
        for key, default, meaning in _rows(model):
            listed.setdefault(key, (key, default, track + meaning))
    blocks += [_table(iter(listed.values())), *_parts("formats", "format", *shared.values())]
    blocks += [
        "## `features.<name>`",
        "Each role names its `kind`. `dual: MODEL` stands for that model's two towers, "
        "as `images` and `texts`.",
    ]
    for role in ROLES:
        blocks += _parts(role, f"{role}.kind")
    blocks += ["### Every `localizer`", _table(_rows(TrainingSettings))]
    blocks += _parts("localizer", "localizer.kind", TrainingSettings)
    for track, groups in (
        ("retrieval", ["matchers", "rerankers", "tuners"]),
        ("localization", ["solvers"]),
    ):
        model = Config.model_fields[track].annotation  # type: ignore[assignment]
        blocks += [f"## `{track}`", _table(_rows(model, defaults[track]))]
        for group in groups:
            blocks += _parts(group, group.removesuffix("s"))
    blocks += [
        "## Detectors",
        "`--model` chooses one by the `model_type` in the model's config.json.",
    ]
    for part in list_parts("detectors").values():
        blocks += [f"### `model_type: {', '.join(part.model_types)}`", _description(part)]
    return "\n\n".join(blocks) + "\n"


def _parts(group: str, key: str, *shared: type[Settings]) -> Iterator[str]:
    known = {row[0] for model in shared for row in _rows(model)}
    for name, part in list_parts(group).items():
        yield f"### `{key}: {name}`"
        yield _description(part)
        if rows := [row for row in _rows(part.settings) if row[0] not in known]:
            yield _table(iter(rows))


def _description(part: Part) -> str:
    notes = [note for flag, note in ABILITIES.items() if getattr(part, flag, False)]
    return " ".join([f"**{part.label}.** {part.summary}", *notes])


def _rows(
    model: type[Settings], defaults: Mapping[str, Any] | None = None, start: str = ""
) -> Iterator[Row]:
    """Yields each key with its default and meaning.

    `defaults` has the values that config/config.yaml gives, for keys that have none here.
    """
    for key, field in model.model_fields.items():
        if field.description is None:
            continue
        given, meaning = (defaults or {}).get(key), field.description
        if get_origin(field.annotation) is Literal:
            meaning += f". One of {', '.join(map(_shown, get_args(field.annotation)))}"
        nested = next(_models_in(field.annotation), None)
        if key in (defaults or {}) or not field.is_required():
            default = _shown(given if field.is_required() else field.default)
        else:
            default = "Required"
        hidden = len(default) > LONGEST_DEFAULT or (nested and default != _shown(None))
        yield f"`{start}{key}`", "" if hidden else default, meaning
        if nested:
            step = {dict: ".<name>", tuple: ".<n>"}.get(get_origin(field.annotation), "")  # type: ignore[arg-type]
            yield from _rows(nested, None if step else given, f"{start}{key}{step}.")


def _models_in(annotation: Any) -> Iterator[type[Settings]]:
    if isinstance(annotation, type) and issubclass(annotation, Settings):
        if annotation.model_fields:
            yield annotation
    else:
        for argument in get_args(annotation):
            yield from _models_in(argument)


def _shown(value: Any) -> str:
    return "`" + json.dumps(to_jsonable_python(value)).replace('"', "") + "`"


def _table(rows: Iterator[Row]) -> str:
    table = tabulate(rows, ["Key", "Default", "Meaning"], "github", disable_numparse=True)
    header, _, *lines = (" ".join(line.split()) for line in table.splitlines())
    return "\n".join([header, "|---|---|---|", *lines])
