"""COCO's detection files: `images`, `categories`, and `annotations` that each give one box."""

from crossground.data.boxes import four_pixels, from_corner_and_size
from crossground.data.cells import image_folder
from crossground.data.coco_files import CocoFile
from crossground.data.files import Files
from crossground.data.json_files import identifier
from crossground.data.named_boxes import CROWD, Boxed, box_tables
from crossground.data.tables import LocalizationTables
from crossground.specs.part_settings import NamedBoxData
from crossground.specs.parts import FormatPart
from crossground.specs.reading_settings import TextFileSettings
from crossground.specs.settings import Text, setting


class CocoBoxesSettings(TextFileSettings, NamedBoxData):
    path: Text = setting("The JSON file to train on")
    val: Text | None = setting("One to validate on; else a fifth of the first is", None)
    test: Text | None = setting("One to test on; else a fifth of the first is", None)

    def files(self) -> list[str]:
        return list(filter(None, [self.path, self.val, self.test]))


def read_coco_boxes(files: Files, settings: CocoBoxesSettings) -> LocalizationTables:
    faults, pictures = settings.faults(files), []
    splits = ["train", *(name for name in ("val", "test") if getattr(settings, name))]
    for split, path in zip(splits, files.roots, strict=True):
        folder = image_folder(path, settings.image_dir)
        file = CocoFile(path, folder, settings.encoding, faults, "categories")
        pictures += _pictures(file, split)
    if len({own.id for own in pictures}) < len({own.path for own in pictures}):
        for own in pictures:  # each split's folder has its own 1.jpg
            own.id = f"{own.split}/{own.id}"
    return box_tables(pictures, settings, faults)


def _pictures(file: CocoFile, split: str) -> list[Boxed]:
    names: dict[str, str] = {}
    for where, category in file.entries("categories"):
        with file.reading(where):
            key, name = identifier(category, "id"), identifier(category, "name")
            if names.setdefault(key, name) != name:
                file.faults.add(where, f"the id {key} is used twice")
    pictures = {
        key: Boxed(own.where, own.name, own.path, own.size, split)
        for key, own in file.images.items()
        if own
    }
    for where, key, annotation in file.annotations():
        with file.reading(where, spoils=key):
            if (kind := identifier(annotation, "category_id")) not in names:
                raise ValueError(f"its category_id, {kind}: not among the ids in `categories`")
            box = from_corner_and_size(*four_pixels(annotation["bbox"]))
            crowd = bool(int(annotation.get("iscrowd") or 0))
            pictures[key].boxes.append((names[kind], box, CROWD * crowd))
    return [picture for key, picture in pictures.items() if file.images[key]]


PART = FormatPart(
    name="coco_boxes",
    code="read_coco_boxes",
    label="COCO boxes",
    summary="[One JSON file of named boxes](boxes.md), or one for each split.",
    settings=CocoBoxesSettings,
    every_instance=True,
    place=9,
)
