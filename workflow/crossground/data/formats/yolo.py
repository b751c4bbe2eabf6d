"""YOLO's layout: a text file for each picture, with a class's number and a box on each line."""

from pathlib import Path

import numpy as np
import yaml

from crossground.data.boxes import LARGEST_FRACTION, from_corner_and_size
from crossground.data.files import Files
from crossground.data.image_checks import size_or_fault
from crossground.data.json_files import MALFORMED
from crossground.data.named_boxes import Boxed, box_tables, split_in
from crossground.data.photos import list_photos
from crossground.data.tables import LocalizationTables
from crossground.data.text_files import read_lines, read_text
from crossground.errors import Faults, InputError
from crossground.runtime.progress import progress
from crossground.specs.part_settings import NamedBoxData
from crossground.specs.parts import FormatPart
from crossground.specs.reading_settings import TextFileSettings
from crossground.specs.settings import Text, setting

NAME_FILES = ("data.yaml", "dataset.yaml", "classes.txt", "obj.names")
LINE_REMEDY = "Write a class's number, then the box's centre and size as fractions of the picture."


class YoloSettings(TextFileSettings, NamedBoxData):
    path: Text = setting(
        "A folder with the text files and the classes' names, and the pictures unless they are in "
        "`image_dir`"
    )

    def files(self) -> list[str]:
        return [self.path, *filter(None, [self.image_dir])]


def read_yolo(files: Files, settings: YoloSettings) -> LocalizationTables:
    """A picture with no text file shows none of the classes, as in YOLO itself."""
    root, photos = files.roots[0], files.roots[-1]
    faults, pictures = settings.faults(settings.path), []
    names, listing = _class_names(files, settings.encoding, faults), list_photos(str(photos))
    texts = {_key(path.relative_to(root)): path for path in files.ending(".txt", root)}
    for name in progress(listing.names, "Reading boxes"):
        image, text = photos / name, texts.get(_key(Path(name)))
        size = size_or_fault(str(image), image, faults)
        boxes = _boxes(text, names, size, faults) if text and size else []
        if size and boxes is not None:
            where, split = str(text or image), split_in(image, photos)
            pictures.append(Boxed(where, name, image, size, split, boxes))
    for name, cause in listing.skipped.items():
        faults.bad_row(photos / name, cause)
    used = {_key(Path(name)) for name in listing.names}
    # Elsewhere, a text file may be a list of pictures or a licence.
    folders = {texts[key].parent for key in used & texts.keys()} - {root}
    for key, path in texts.items():
        is_labels = "labels" in path.relative_to(root).parts or path.parent in folders
        if is_labels and key not in used and path.name not in NAME_FILES:
            faults.bad_row(path, "no picture has its name; set image_dir to their folder")
    return box_tables(pictures, settings, faults)


def _key(path: Path) -> tuple[str, ...]:
    """What a picture's path and its text file's have in common."""
    return (*(part for part in path.parts[:-1] if part not in ("images", "labels")), path.stem)


def _class_names(files: Files, encoding: str | None, faults: Faults) -> dict[int, str]:
    if (path := next(filter(None, map(files.get, NAME_FILES)), None)) is None:
        raise InputError(f"{files}: no file names the classes; expected {', '.join(NAME_FILES)}")
    if path.suffix != ".yaml":
        return dict(enumerate(line for _, line in read_lines(path, encoding, faults)))
    text = read_text(path, encoding, faults)
    try:
        names = yaml.load(text, yaml.BaseLoader)["names"]  # so that `no` stays a name
        return {
            int(n): str(own)
            for n, own in (enumerate(names) if isinstance(names, list) else names.items())
        }
    except (yaml.YAMLError, RecursionError, *MALFORMED) as error:
        raise InputError(f"{path}: needs `names`, a list of the classes ({error})") from None


def _boxes(
    path: Path, names: dict[int, str], size: tuple[int, int], faults: Faults
) -> list[tuple[str, list[int], str]] | None:
    """None if any line is bad."""
    boxes, where = [], str(path)
    try:
        for number, line in read_lines(path, faults=faults):
            where = f"{path}, line {number}"
            kind, *values = map(float, line.split())
            if not kind.is_integer() or int(kind) not in names:
                raise ValueError(
                    f"the class {kind:g} is not among the {len(names)} that have names"
                )
            boxes.append((names[int(kind)], _corners(values, size), ""))
    except ValueError as error:
        faults.bad_row(where, str(error).removeprefix(f"{path}: "), LINE_REMEDY)
        return None
    return boxes


def _corners(values: list[float], size: tuple[int, int]) -> list[int]:
    values = values[:4] if len(values) == 5 else values  # the fifth is a detector's confidence
    if len(values) < 4 or len(values) % 2:
        raise ValueError(f"it has {len(values)} numbers after the class")
    if not all(abs(own) <= LARGEST_FRACTION for own in values):
        raise ValueError("the numbers are not fractions of the picture")
    points = np.reshape(values, (-1, 2)) * size
    if len(points) == 2:  # its centre and size; more points are an outline
        return from_corner_and_size(*(points[0] - points[1] / 2).tolist(), *points[1].tolist())
    return from_corner_and_size(*points.min(axis=0).tolist(), *np.ptp(points, axis=0).tolist())


PART = FormatPart(
    name="yolo",
    code="read_yolo",
    label="YOLO boxes",
    summary="[A text file of boxes](boxes.md) for each picture.",
    settings=YoloSettings,
    lists_folder=True,
    every_instance=True,
    place=9,
)
