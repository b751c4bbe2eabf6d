"""COCO's caption files: `images`, and `annotations` that each give one of them a caption."""

import json
from collections.abc import Iterator
from pathlib import Path

from crossground.data.catalogue import Row
from crossground.data.cells import image_folder, image_path, portable
from crossground.data.files import Files
from crossground.data.samples import tables_from_rows
from crossground.data.tables import RetrievalTables
from crossground.data.text_files import read_text
from crossground.errors import Faults, InputError
from crossground.specs.part_settings import RetrievalData
from crossground.specs.parts import FormatPart
from crossground.specs.settings import Text, setting

MALFORMED = (KeyError, TypeError, ValueError, AttributeError, RecursionError)


class CaptionsSettings(RetrievalData):
    path: Text = setting("The captions' JSON file")
    image_dir: Text | None = setting("Where its images are, if not beside it", None)
    test: Text | None = setting("A second file to test on; else the first is split", None)
    test_image_dir: Text | None = setting("Where that one's images are, if elsewhere", None)

    def files(self) -> list[str]:
        return [self.path, *filter(None, [self.test])]

    def has_classes(self) -> bool:
        return False


def read_captions(files: Files, settings: CaptionsSettings) -> RetrievalTables:
    faults, rows = Faults(str(files)), list[Row]()
    folders = settings.image_dir, settings.test_image_dir or settings.image_dir
    splits = ("train", "test") if settings.test else (None,)
    for path, folder, split in zip(files.roots, folders, splits, strict=False):
        rows += _rows(path, image_folder(path, folder), split, faults)
    return tables_from_rows(rows, faults)


def _rows(path: Path, folder: Path, split: str | None, faults: Faults) -> Iterator[Row]:
    text = read_text(path)
    try:
        content = json.loads(text)
        names = {str(own["id"]): portable(own["file_name"]) for own in content["images"]}
        annotations = list(content["annotations"])
    except MALFORMED as error:
        wanted = "JSON with `annotations`, and `images` that have id and file_name"
        raise InputError(f"{path}: not {wanted} ({error})") from None
    if len(names) < len(content["images"]):
        faults.add(path, "two images have the same id")
    for number, own in enumerate(annotations):
        where = f"{path}, annotations[{number}]"
        try:
            name, caption = names[str(own["image_id"])], own["caption"].strip()
        except MALFORMED as error:
            faults.add(where, f"needs a caption, and the image_id of a listed image ({error})")
        else:
            cells = {"image_id": str(own["image_id"]), "caption": caption}
            yield Row(where, name, image_path(folder, name), None, caption, None, split, cells)


PART = FormatPart(
    name="coco_captions",
    code="read_captions",
    label="COCO captions",
    summary="Several captions for each picture, with no classes. A picture with none is not used.",
    settings=CaptionsSettings,
    place=4,
)
