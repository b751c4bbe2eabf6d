"""Localization data as JSON Lines, one image a line; docs/own-data.md shows the form."""

import re
from pathlib import Path
from typing import Any

from crossground.data.boxes import four_pixels
from crossground.data.decoding.json_files import (
    MALFORMED,
    identifier,
    json_rows,
    string,
    what_is_wrong,
)
from crossground.data.files import Files
from crossground.data.scenes import Caption, Phrase, Scene, build_tables, check_images
from crossground.data.splitting.scene_splits import split_scenes
from crossground.data.tables import SPLITS, LocalizationTables
from crossground.data.tabular.cells import image_folder, image_path, portable, split_name
from crossground.specs.part_settings import OwnLocalizationData
from crossground.specs.parts import FormatPart
from crossground.specs.reading_settings import TextFileSettings
from crossground.specs.settings import Text, setting

PHRASE_KEYS = {"text", "start", "boxes", "types", "chain"}


class JsonlSettings(TextFileSettings, OwnLocalizationData):
    path: Text = setting("JSON Lines, or a JSON array")


def read_jsonl(files: Files, settings: JsonlSettings) -> LocalizationTables:
    path, scenes, groups = files.roots[0], [], {}
    faults = settings.faults(path)
    for where, row in json_rows(path, faults, settings.encoding):
        try:
            scene = _scene(where, row, image_folder(path, settings.image_dir))
            if row.get("group") not in (None, ""):
                groups[scene.id] = identifier(row, "group")
            scenes.append(scene)
        except MALFORMED as error:
            faults.bad_row(where, what_is_wrong(error))
    scenes = check_images(scenes, settings.rescale_images, faults)
    origins = dict.fromkeys(SPLITS, "each line's `split`")
    scenes, summary = split_scenes(scenes, origins, faults, groups=groups)
    return build_tables(scenes, faults, splits=summary)


def _scene(where: str, row: dict[str, Any], folder: Path) -> Scene:
    return Scene(
        where,
        portable(string(row, "image")) if row.get("id") is None else identifier(row, "id"),
        split_name(row["split"]),
        image_path(folder, string(row, "image")),
        (int(row["width"]), int(row["height"])) if "width" in row or "height" in row else None,
        [_caption(where, sentence) for sentence in _objects(row, "sentences")],
    )


def _caption(where: str, sentence: dict[str, Any]) -> Caption:
    """Reads a sentence with its phrases.

    A phrase with no `start` is the next occurrence of its text, as whole words if possible.
    """
    text, phrases, done = string(sentence, "text"), [], 0
    for phrase in _objects(sentence, "phrases"):
        if unknown := set(phrase) - PHRASE_KEYS:
            raise ValueError(f"a phrase has the unknown key '{min(unknown)}'")
        words, given = string(phrase, "text"), phrase.get("start")
        start = _find(text, words, done) if given is None else int(given)
        done = start + len(words)
        if start < 0 or text[start:done] != words:
            raise ValueError(f"in '{text}', '{words}' is not at its place: list phrases in order")
        boxes = [list(map(round, four_pixels(box))) for box in phrase.get("boxes") or []]
        types, chain = phrase.get("types") or [], phrase.get("chain")
        types = [types] if isinstance(types, str) else list(map(str, types))
        phrases.append(Phrase(start, done, boxes, None if chain is None else str(chain), types))
    return Caption(where, text, phrases)


def _objects(entry: dict[str, Any], key: str) -> list[dict[str, Any]]:
    if not isinstance(entry[key], list) or not all(isinstance(item, dict) for item in entry[key]):
        raise ValueError(f"'{key}' is not a list of objects")
    return list(entry[key])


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
