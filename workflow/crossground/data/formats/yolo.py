"""YOLO's layout: a text file for each picture, with a class's number and a box on each line."""

from pathlib import Path, PurePath
from typing import NamedTuple

from crossground.data.annotations.label_marks import YOLO_MARKS, fingerprint
from crossground.data.annotations.named_boxes import Boxed, box_tables
from crossground.data.annotations.yolo_description import read_description
from crossground.data.annotations.yolo_layout import YoloLayout
from crossground.data.annotations.yolo_lines import LineForm, infer_form
from crossground.data.decoding.text_files import read_lines
from crossground.data.files import Files
from crossground.data.pictures.image_checks import size_or_fault
from crossground.data.splitting.stated_splits import place_pictures
from crossground.data.tables import LocalizationTables
from crossground.errors import Faults
from crossground.runtime.progress import progress
from crossground.specs.part_settings import NamedBoxData
from crossground.specs.parts import FormatPart
from crossground.specs.reading_settings import TextFileSettings
from crossground.specs.settings import Text, setting

LINE_REMEDY = "Write a class's number, then the box's centre and size as fractions of the picture."


class YoloSettings(TextFileSettings, NamedBoxData):
    path: Text = setting(
        "A folder with the text files and the classes' names, and the pictures unless they are in "
        "`image_dir`; or the YAML file in it"
    )

    @property
    def yaml_name(self) -> str | None:
        path = PurePath(self.path)
        return path.name if path.suffix.lower() in (".yaml", ".yml") else None

    def files(self) -> list[str]:
        folder = str(PurePath(self.path).parent) if self.yaml_name else self.path
        return [folder, *filter(None, [self.image_dir])]


class Line(NamedTuple):
    where: str
    name: str
    numbers: list[float]


def read_yolo(files: Files, settings: YoloSettings) -> LocalizationTables:
    """Reads a data set in YOLO's layout.

    A picture with no text file shows none of the classes, as in YOLO itself.
    """
    faults = settings.faults(settings.path)
    chosen = files.roots[0] / settings.yaml_name if settings.yaml_name else None
    description = read_description(files, chosen, settings.encoding, faults)
    layout = YoloLayout(files, description, settings.encoding, faults)
    paths = [(text or image, image) for image, text in layout.pairs]
    places = place_pictures(paths, layout.subsets(), faults)
    lines = {
        row: _lines(layout.pairs[row].text, description.names, faults)
        for row in progress(places, "Reading boxes")
    }
    form = LineForm(description.keypoint_numbers)
    if not description.keypoint_numbers:
        numbers = [line.numbers for found in lines.values() for line in found or []]
        form = infer_form(numbers, settings.path, description.outlines)
    marks, pictures = _marks(files, faults), []
    for row, place in progress(places.items(), "Measuring pictures"):
        image, text = layout.pairs[row]
        size, found = size_or_fault(str(image), image, faults), lines[row]
        if not size or found is None or (boxes := _boxes(found, form, size, faults)) is None:
            continue
        name = layout.pictures[image].as_posix()
        mark = fingerprint(line.numbers[:4] for line in found), (text or image).stem
        pictures.append(
            Boxed(str(text or image), name, image, size, *place, boxes, unchecked=mark in marks)
        )
    return box_tables(pictures, settings, faults)


def _marks(files: Files, faults: Faults) -> set[tuple[str, str]]:
    """Returns the fingerprint and the stem of each text file that `label` wrote."""
    return {
        (mark, PurePath(name).stem)
        for path in files.ending(YOLO_MARKS, files.roots[0])
        for _, line in read_lines(path, faults=faults)
        for mark, _, name in [line.partition("\t")]
    }


def _lines(path: Path | None, names: dict[int, str], faults: Faults) -> list[Line] | None:
    """Reads a picture's text file, or returns None if any line is bad."""
    lines, where = [], str(path)
    try:
        for number, line in read_lines(path, faults=faults) if path else []:
            where = f"{path}, line {number}"
            kind, *numbers = map(float, line.split())
            if not kind.is_integer() or int(kind) not in names:
                raise ValueError(
                    f"the class {kind:g} is not among the {len(names)} that have names"
                )
            lines.append(Line(where, names[int(kind)], numbers))
    except ValueError as error:
        faults.bad_row(where, str(error).removeprefix(f"{path}: "), LINE_REMEDY)
        return None
    return lines


def _boxes(
    lines: list[Line], form: LineForm, size: tuple[int, int], faults: Faults
) -> list[tuple[str, list[int], str]] | None:
    """Returns the box of each line, or None if any line gives none."""
    boxes = []
    for line in lines:
        try:
            boxes.append((line.name, form.corners(line.numbers, size), ""))
        except ValueError as error:
            faults.bad_row(line.where, str(error), LINE_REMEDY)
            return None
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
