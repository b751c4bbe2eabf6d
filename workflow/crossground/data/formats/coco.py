"""COCO JSON as MDETR writes it: an `images` entry for each caption, and boxes tied to its text."""

import json
from collections import defaultdict
from pathlib import Path
from typing import Any

from crossground.data.cells import check_copies, image_folder, image_path, portable
from crossground.data.files import Files
from crossground.data.scenes import Caption, Phrase, Scene, build_tables, check_images
from crossground.data.tables import SPLITS, LocalizationTables
from crossground.data.text_files import read_text
from crossground.errors import Faults, InputError
from crossground.specs.part_settings import OwnLocalizationData
from crossground.specs.parts import FormatPart
from crossground.specs.settings import Text, setting

MALFORMED = (KeyError, TypeError, ValueError, AttributeError, OverflowError)
Spans = dict[tuple[int, int], list[list[int]]]


class CocoSettings(OwnLocalizationData):
    train: Text = setting("The training split's file")
    val: Text = setting("The validation split's file")
    test: Text = setting("The test split's file")

    def files(self) -> list[str]:
        return [self.train, self.val, self.test]


def read_coco(files: Files, settings: CocoSettings) -> LocalizationTables:
    faults, scenes = Faults(str(files)), []
    for split, path in zip(SPLITS, files.roots, strict=True):
        scenes += _read_split(path, split, image_folder(files.roots[0], settings.image_dir), faults)
    check_images(scenes, settings.rescale_images, faults)
    check_copies(((scene.where, scene.path, scene.split) for scene in scenes), faults)
    return build_tables(scenes, faults)


def _read_split(path: Path, split: str, folder: Path, faults: Faults) -> list[Scene]:
    text = read_text(path)
    try:
        content = json.loads(text)
        entries, annotations = list(content["images"]), list(content["annotations"])
    except MALFORMED as error:
        raise InputError(f"{path}: not JSON with `images` and `annotations` ({error})") from None
    boxes = _boxes_by_caption(path, annotations, faults)
    scenes: dict[str, Scene] = {}
    seen = set()
    for number, entry in enumerate(entries):
        where = f"{path}, images[{number}]"
        try:
            if (key := str(entry["id"])) in seen:
                faults.add(where, f"the id {key} is used twice")
            seen.add(key)
            name, size = portable(entry["file_name"]), (int(entry["width"]), int(entry["height"]))
            phrases = [Phrase(*span, own) for span, own in sorted(boxes[key].items())]
            scene = Scene(where, name, split, image_path(folder, name), size, [])
            scenes.setdefault(name, scene).captions.append(
                Caption(where, entry["caption"], phrases)
            )
        except MALFORMED as error:
            faults.add(where, f"needs id, file_name, width, height and caption ({error})")
    for key in sorted(boxes.keys() - seen):
        faults.add(path, f"annotations point to the image id {key}, which is not listed")
    return list(scenes.values())


def _boxes_by_caption(path: Path, annotations: list[Any], faults: Faults) -> dict[str, Spans]:
    boxes: dict[str, Spans] = defaultdict(lambda: defaultdict(list))
    for number, annotation in enumerate(annotations):
        try:
            x, y, width, height = map(float, annotation["bbox"])
            spans = [(int(start), int(end)) for start, end in annotation["tokens_positive"]]
            if min(width, height) < 0 or not spans:
                raise ValueError("the box is inverted" if spans else "tokens_positive is empty")
            box = [round(x), round(y), round(x + max(width - 1, 0)), round(y + max(height - 1, 0))]
            for span in _join_words(spans):
                boxes[str(annotation["image_id"])][span].append(box)
        except MALFORMED as error:
            where = f"{path}, annotations[{number}]"
            faults.add(where, f"needs image_id, bbox and tokens_positive ({error})")
    return boxes


def _join_words(spans: list[tuple[int, int]]) -> list[tuple[int, int]]:
    """Some files list a phrase word by word; spans one character apart are one phrase."""
    joined: list[tuple[int, int]] = []
    for start, end in sorted(spans):
        if joined and start <= joined[-1][1] + 1:
            joined[-1] = joined[-1][0], max(end, joined[-1][1])
        else:
            joined.append((start, end))
    return joined


PART = FormatPart(
    name="coco",
    code="read_coco",
    label="MDETR-style COCO",
    summary="[Captions with boxes tied to their words](own-data.md).",
    settings=CocoSettings,
    place=8,
)
