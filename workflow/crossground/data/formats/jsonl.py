"""Localization data as JSON Lines, one image a line; docs/own-data.md shows the form."""

import re
from pathlib import Path
from typing import Any

from crossground.data.cells import check_copies, image_folder, image_path, portable, split_name
from crossground.data.files import Files
from crossground.data.records import json_rows
from crossground.data.scenes import Caption, Phrase, Scene, build_tables, check_images
from crossground.data.tables import LocalizationTables
from crossground.data.text_files import read_text
from crossground.errors import Faults, InputError
from crossground.specs.part_settings import OwnLocalizationData
from crossground.specs.parts import FormatPart
from crossground.specs.settings import Text, setting

PHRASE_KEYS = {"text", "start", "boxes", "types", "chain"}


class JsonlSettings(OwnLocalizationData):
    path: Text = setting("A JSON Lines file")


def read_jsonl(files: Files, settings: JsonlSettings) -> LocalizationTables:
    path, faults, scenes = files.roots[0], Faults(files.roots[0]), []
    if read_text(path).lstrip().startswith("["):
        raise InputError(f"{path}: is one JSON array; JSON Lines has one object a line")
    for where, row in json_rows(path, faults):
        try:
            scenes.append(_scene(where, row, image_folder(path, settings.image_dir), faults))
        except KeyError as error:
            faults.add(where, f"the key {error} is missing")
        except (TypeError, ValueError, AttributeError, OverflowError) as error:
            faults.add(where, f"not in the documented form: {error}")
    check_images(scenes, settings.rescale_images, faults)
    check_copies(((scene.where, scene.path, scene.split) for scene in scenes), faults)
    return build_tables(scenes, faults)


def _scene(where: str, row: dict[str, Any], folder: Path, faults: Faults) -> Scene:
    return Scene(
        where,
        str(row.get("id", portable(row["image"]))),
        split_name(row["split"], where, faults),
        image_path(folder, row["image"]),
        (int(row["width"]), int(row["height"])) if "width" in row or "height" in row else None,
        [_caption(where, sentence) for sentence in row["sentences"]],
    )


def _caption(where: str, sentence: dict[str, Any]) -> Caption:
    """A phrase with no `start` is the next occurrence of its text, as whole words if possible."""
    text, phrases, done = sentence["text"], [], 0
    if not isinstance(text, str):
        raise ValueError(f"a sentence's text is {text}, not a string")
    for phrase in sentence["phrases"]:
        if unknown := set(phrase) - PHRASE_KEYS:
            raise ValueError(f"a phrase has the unknown key '{min(unknown)}'")
        start = phrase["start"] if "start" in phrase else _find(text, phrase["text"], done)
        done = start + len(phrase["text"])
        if start < 0 or text[start:done] != phrase["text"]:
            raise ValueError(f"'{phrase['text']}' is not at its place in '{text}'")
        boxes = [_box(box) for box in phrase.get("boxes", [])]
        types, chain = phrase.get("types", []), phrase.get("chain")
        types = [types] if isinstance(types, str) else list(map(str, types))
        phrases.append(Phrase(start, done, boxes, None if chain is None else str(chain), types))
    return Caption(where, text, phrases)


def _box(box: Any) -> list[int]:
    try:
        x1, y1, x2, y2 = (round(float(edge)) for edge in box)
    except (TypeError, ValueError, OverflowError):
        raise ValueError(f"a box is four numbers [x1, y1, x2, y2], not {box}") from None
    return [x1, y1, x2, y2]


def _find(text: str, phrase: str, start: int) -> int:
    whole = re.compile(rf"(?<!\w){re.escape(phrase)}(?!\w)").search(text, start)
    return whole.start() if whole else text.find(phrase, start)


PART = FormatPart(
    name="jsonl",
    code="read_jsonl",
    label="Your scenes",
    summary="[An image a line](own-data.md), with its sentences, phrases and boxes.",
    settings=JsonlSettings,
    place=7,
)
