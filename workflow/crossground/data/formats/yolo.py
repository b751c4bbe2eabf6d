"""YOLO's layout: a text file for each picture, with a class's number and a box on each line."""

from pathlib import Path

import numpy as np
import yaml

from crossground.data.boxes import from_unit
from crossground.data.files import Files
from crossground.data.images import checked_size
from crossground.data.named_boxes import Boxed, box_tables, split_in
from crossground.data.photos import list_photos
from crossground.data.tables import LocalizationTables
from crossground.data.text_files import read_lines, read_text
from crossground.errors import Faults, InputError
from crossground.runtime.progress import progress
from crossground.specs.part_settings import NamedBoxData
from crossground.specs.parts import FormatPart
from crossground.specs.settings import Text, setting

NAME_FILES = ("data.yaml", "dataset.yaml", "classes.txt", "obj.names")
MARGIN = 0.02  # rounding, and tools that let a box leave the picture a little


class YoloSettings(NamedBoxData):
    path: Text = setting(
        "A folder with the text files and the classes' names, and the pictures unless they are in `image_dir`"
    )

    def files(self) -> list[str]:
        return [self.path, *filter(None, [self.image_dir])]


def read_yolo(files: Files, settings: YoloSettings) -> LocalizationTables:
    """A picture with no text file shows none of the classes, as in YOLO itself."""
    root, photos, faults = files.roots[0], files.roots[-1], Faults(settings.path)
    names, pictures = _class_names(files), []
    texts = {_key(path.relative_to(root)): path for path in files.ending(".txt", root)}
    unused = {key for key, path in texts.items() if "labels" in path.relative_to(root).parts}
    for name in progress(list_photos(str(photos)).names, "Reading boxes"):
        image, key = photos / name, _key(Path(name))
        unused.discard(key)
        try:
            size, text = checked_size(image), texts.get(key)
            boxes = _boxes(text, names, size) if text else []
            pictures.append(
                Boxed(str(text or image), name, image, size, split_in(image, photos), boxes)
            )
        except InputError as error:
            faults.messages.append(str(error))
    for key in sorted(unused):
        if texts[key].name not in NAME_FILES:
            faults.add(texts[key], "no picture has its name; set image_dir to their folder")
    return box_tables(pictures, settings, faults)


def _key(path: Path) -> tuple[str, ...]:
    """What a picture's path and its text file's have in common."""
    return (*(part for part in path.parts[:-1] if part not in ("images", "labels")), path.stem)


def _class_names(files: Files) -> dict[int, str]:
    if (path := next(filter(None, map(files.get, NAME_FILES)), None)) is None:
        raise InputError(f"{files}: no file names the classes; expected {', '.join(NAME_FILES)}")
    if path.suffix != ".yaml":
        return dict(enumerate(line for _, line in read_lines(path)))
    try:
        names = yaml.load(read_text(path), yaml.BaseLoader)["names"]  # so that `no` stays a name
        return {
            int(n): str(own)
            for n, own in (enumerate(names) if isinstance(names, list) else names.items())
        }
    except (yaml.YAMLError, KeyError, TypeError, ValueError, AttributeError) as error:
        raise InputError(f"{path}: needs `names`, a list of the classes ({error})") from None


def _boxes(
    path: Path, names: dict[int, str], size: tuple[int, int]
) -> list[tuple[str, list[int], str]]:
    boxes = []
    for number, line in read_lines(path):
        try:
            kind, *values = map(float, line.split())
            name, points = (
                names[kind],
                np.reshape(values[: 4 if len(values) == 5 else None], (-1, 2)),
            )  # type: ignore[index]
            if len(points) == 2:  # its centre and size; more points are an outline
                points = points[0] + np.outer([-0.5, 0.5], points[1])
            if (
                len(points) < 2
                or not (np.abs(points - 0.5) <= 0.5 + MARGIN).all()
                or min(values) < -MARGIN
            ):
                raise ValueError("they are fractions of the picture")
        except (KeyError, ValueError) as error:
            wanted = f"a class below {len(names)}, then the box's centre and size"
            raise InputError(f"{path}, line {number}: expected {wanted} ({error})") from None
        edges = np.concatenate([points.min(axis=0), points.max(axis=0)])
        boxes.append((name, from_unit(edges, *size).tolist(), ""))
    return boxes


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
