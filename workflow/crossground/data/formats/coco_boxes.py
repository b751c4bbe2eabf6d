"""COCO's detection files: `images`, `categories`, and `annotations` that each give one box."""

import json
from pathlib import Path

from crossground.data.boxes import from_corner_and_size
from crossground.data.cells import image_folder, image_path, portable
from crossground.data.files import Files
from crossground.data.named_boxes import CROWD, Boxed, box_tables
from crossground.data.tables import LocalizationTables
from crossground.data.text_files import read_text
from crossground.errors import Faults, InputError
from crossground.specs.part_settings import NamedBoxData
from crossground.specs.parts import FormatPart
from crossground.specs.settings import Text, setting

MALFORMED = (KeyError, TypeError, ValueError, AttributeError, OverflowError, RecursionError)


class CocoBoxesSettings(NamedBoxData):
    path: Text = setting("The JSON file to train on")
    val: Text | None = setting("One to validate on; else a fifth of the first is", None)
    test: Text | None = setting("One to test on; else a fifth of the first is", None)

    def files(self) -> list[str]:
        return list(filter(None, [self.path, self.val, self.test]))


def read_coco_boxes(files: Files, settings: CocoBoxesSettings) -> LocalizationTables:
    faults, pictures = Faults(str(files)), []
    splits = ["train", *(name for name in ("val", "test") if getattr(settings, name))]
    for split, path in zip(splits, files.roots, strict=True):
        pictures += _pictures(path, image_folder(path, settings.image_dir), split, faults)
    if len({own.id for own in pictures}) < len({own.path for own in pictures}):
        for own in pictures:  # each split's folder has its own 1.jpg
            own.id = f"{own.split}/{own.id}"
    return box_tables(pictures, settings, faults)


def _pictures(path: Path, folder: Path, split: str, faults: Faults) -> list[Boxed]:
    text, pictures = read_text(path), dict[str, Boxed]()
    try:
        content = json.loads(text)
        names = {str(own["id"]): str(own["name"]) for own in content["categories"]}
        for number, own in enumerate(content["images"]):
            where, name = f"{path}, images[{number}]", portable(own["file_name"])
            size = (int(own["width"]), int(own["height"])) if own.get("width") else None
            picture = Boxed(where, name, image_path(folder, name), size, split)
            if pictures.setdefault(str(own["id"]), picture) is not picture:
                faults.add(where, f"the id {own['id']} is used twice")
        annotations = list(content["annotations"])
    except MALFORMED as error:
        wanted = "JSON with `categories`, `annotations`, and `images` that have id and file_name"
        raise InputError(f"{path}: not {wanted} ({error})") from None
    for number, own in enumerate(annotations):
        try:
            name, box = (
                names[str(own["category_id"])],
                from_corner_and_size(*map(float, own["bbox"])),
            )
            crowd = bool(int(own.get("iscrowd") or 0))
            pictures[str(own["image_id"])].boxes.append((name, box, CROWD * crowd))
        except MALFORMED as error:
            wanted = "a bbox, and an image_id and category_id that are listed"
            faults.add(f"{path}, annotations[{number}]", f"needs {wanted} ({error})")
    return list(pictures.values())


PART = FormatPart(
    name="coco_boxes",
    code="read_coco_boxes",
    label="COCO boxes",
    summary="[One JSON file of named boxes](boxes.md), or one for each split.",
    settings=CocoBoxesSettings,
    every_instance=True,
    place=9,
)
