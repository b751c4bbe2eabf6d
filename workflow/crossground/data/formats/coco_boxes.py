"""COCO's detection files: `images`, `categories`, and `annotations` that each give one box."""

from collections import defaultdict
from pathlib import Path
from typing import Any

from crossground.data.annotations.coco_files import CocoFile, subset_name
from crossground.data.annotations.label_marks import MARK, MODEL_LABELLED, fingerprint
from crossground.data.annotations.named_boxes import CROWD, DIFFICULT, Boxed, box_tables
from crossground.data.annotations.shapes import around_points, around_runs, around_turned
from crossground.data.boxes import four_pixels, from_corner_and_size
from crossground.data.decoding.json_files import identifier, read_json
from crossground.data.files import Files
from crossground.data.splitting.names import split_named
from crossground.data.splitting.stated_splits import Subset, place_pictures, subset_split
from crossground.data.tables import LocalizationTables
from crossground.data.tabular.cells import image_folder
from crossground.errors import Faults, InputError
from crossground.specs.part_settings import NamedBoxData
from crossground.specs.parts import FormatPart
from crossground.specs.reading_settings import TextFileSettings
from crossground.specs.settings import Text, setting

LISTS = ("images", "annotations", "categories")


class CocoBoxesSettings(TextFileSettings, NamedBoxData):
    path: Text = setting("The JSON file to train on, or a folder with one for each split")
    val: Text | None = setting(
        "A file to validate on. Without it, a fifth of the training pictures is held out", None
    )
    test: Text | None = setting(
        "A file to test on. Without it, a fifth of the training pictures is held out", None
    )

    def files(self) -> list[str]:
        return list(filter(None, [self.path, self.val, self.test]))


def read_coco_boxes(files: Files, settings: CocoBoxesSettings) -> LocalizationTables:
    faults, pictures, subsets = settings.faults(files), list[Boxed](), []
    splits = _splits_of_files(files, settings, faults)
    for path, split in splits.items():
        folder = image_folder(path, settings.image_dir)
        stated = split if len(splits) > 1 else None  # a lone file may hold every split
        file = CocoFile(path, folder, settings.encoding, faults, "categories", split=stated)
        found = _pictures(file)
        rows = range(len(pictures), len(pictures) + len(found))
        subsets.append(Subset(split, f"the file {Path(*path.parts[-2:])}", rows))
        pictures += found
    if len(subsets) == 1:  # then its pictures' folders or names may state the split
        subsets = []
    places = place_pictures([[picture.path] for picture in pictures], subsets, faults)
    for row, place in places.items():
        pictures[row].split, pictures[row].origin = place
    return box_tables([pictures[row] for row in places], settings, faults)


def _splits_of_files(
    files: Files, settings: CocoBoxesSettings, faults: Faults
) -> dict[Path, str | None]:
    first, *others = files.roots
    if len(set(files.roots)) < len(files.roots):
        raise InputError(f"{files}: one file is given for two splits; give it once")
    names = [name for name in ("val", "test") if getattr(settings, name)]
    given: dict[Path, str | None] = dict(zip(others, names, strict=True))
    if not first.is_dir():
        _notice_unread(first, names, faults)
        return {first: "train"} | given
    found = files.ending(".json", first)
    # COCO's own folder also has captions and keypoints, of the same pictures.
    found = [path for path in found if path.name.startswith("instances_")] or found
    found = [path for path in found if _has_boxes(read_json(path, settings.encoding, faults))]
    if not found:
        raise InputError(f"{first}: holds no JSON file with the lists {', '.join(LISTS)}")
    return {path: subset_split(subset_name(path, first)) for path in found} | given


def _has_boxes(content: Any) -> bool:
    return isinstance(content, dict) and all(key in content for key in LISTS)


def _notice_unread(path: Path, given: list[str], faults: Faults) -> None:
    if split_named(subset_name(path)) != "train":
        return
    nearby = [*path.parent.glob("*.json"), *path.absolute().parent.parent.glob("*/*.json")]
    for other in nearby:
        split = split_named(subset_name(other))
        is_alike = other.name == path.name or other.parent == path.parent
        if is_alike and split in ("val", "test") and split not in given:
            faults.notice(f"{other} is not read. To use it, set `{split}` to it.")
            given = [*given, split]


def _pictures(file: CocoFile) -> list[Boxed]:
    names: dict[str, str] = {}
    for where, category in file.entries("categories"):
        with file.reading(where):
            key, name = identifier(category, "id"), identifier(category, "name")
            if names.setdefault(key, name) != name:
                file.faults.add(where, f"the id {key} is used twice")
    boxes, annotations = defaultdict(list), defaultdict(list)
    for where, key, annotation in file.annotations():
        with file.reading(where, spoils=key):
            if (kind := identifier(annotation, "category_id")) not in names:
                raise ValueError(f"its category_id, {kind}: not among the ids in `categories`")
            boxes[key].append((names[kind], _corners(annotation), _ignored(annotation)))
            annotations[key].append(annotation)
    info = file.content.get("info")
    marked = isinstance(info, dict) and str(info.get("description")).startswith(MODEL_LABELLED)
    pictures = []
    for key, image in file.images.items():
        if image:
            picture = Boxed(image.where, image.name, image.path, image.size, boxes=boxes[key])
            # `label` gives each box a score, and a box that a person draws has none.
            if (marked or MARK in image.entry) and all("score" in box for box in annotations[key]):
                now = fingerprint(corners for _, corners, _ in boxes[key])
                picture.unchecked = image.entry.get(MARK, now) == now
            pictures.append(picture)
    return pictures


def _corners(annotation: dict[str, Any]) -> list[int]:
    box, outline = annotation.get("bbox"), annotation.get("segmentation")
    if outline and box in (None, [], [0, 0, 0, 0]):
        if isinstance(outline, dict):
            return around_runs(outline["counts"], *map(int, outline["size"]))
        parts = outline if isinstance(outline[0], list) else [outline]
        return around_points([number for part in parts for number in part])
    if not box:
        cause = (
            ", and keypoints do not show how far it reaches" if "keypoints" in annotation else ""
        )
        raise ValueError(f"it has no bbox or segmentation{cause}")
    if isinstance(box, list) and len(box) == 5:
        raise ValueError(
            f"the box {box} may be a turned one: give its angle in attributes.rotation"
        )
    x, y, width, height = four_pixels(box)
    attributes = annotation.get("attributes")
    if degrees := float(attributes.get("rotation") or 0) if isinstance(attributes, dict) else 0:
        return around_turned(x, y, width, height, degrees)
    return from_corner_and_size(x, y, width, height)


def _ignored(annotation: dict[str, Any]) -> str:
    if int(annotation.get("iscrowd") or 0):
        return CROWD
    return DIFFICULT if int(annotation.get("ignore") or 0) else ""


PART = FormatPart(
    name="coco_boxes",
    code="read_coco_boxes",
    label="COCO boxes",
    summary="[One JSON file of named boxes](boxes.md), or one for each split.",
    settings=CocoBoxesSettings,
    lists_folder=True,
    every_instance=True,
    place=9,
)
