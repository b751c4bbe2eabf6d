"""PASCAL VOC's layout: an XML file for each picture, and perhaps a list for each split."""

import math
from collections.abc import Sequence
from pathlib import Path, PurePath
from xml.etree.ElementTree import Element, ParseError, fromstring

from crossground.data.annotations.label_marks import MARK, MODEL_LABELLED, fingerprint
from crossground.data.annotations.named_boxes import DIFFICULT, Boxed, box_tables
from crossground.data.annotations.shapes import around_points, around_turned
from crossground.data.annotations.voc_lists import listed_subsets
from crossground.data.boxes import four_pixels
from crossground.data.decoding.text_files import read_text
from crossground.data.files import Files
from crossground.data.pictures.picture_finder import PictureFinder, pictures_below
from crossground.data.splitting.stated_splits import place_pictures
from crossground.data.tables import LocalizationTables
from crossground.data.tabular.cells import portable
from crossground.errors import Faults
from crossground.runtime.progress import progress
from crossground.specs.part_settings import NamedBoxData
from crossground.specs.parts import FormatPart
from crossground.specs.reading_settings import TextFileSettings
from crossground.specs.settings import Text, setting

CORNERS = ("xmin", "ymin", "xmax", "ymax")


class VocSettings(TextFileSettings, NamedBoxData):
    path: Text = setting(
        "A folder with the XML files, and the pictures unless they are in `image_dir`"
    )

    def files(self) -> list[str]:
        return [self.path, *filter(None, [self.image_dir])]


def read_voc(files: Files, settings: VocSettings) -> LocalizationTables:
    faults = settings.faults(settings.path)
    return box_tables(read_pictures(files, faults, settings.encoding), settings, faults)


def read_pictures(files: Files, faults: Faults, encoding: str | None = None) -> list[Boxed]:
    """Reads every picture's boxes, in the order of the lists if there are any."""
    root = files.roots[0]
    paths = files.ending(".xml", root)
    if not paths:
        faults.add(root, "it holds no XML file")
        return []
    finders = [PictureFinder(pictures_below(folder)) for folder in reversed(files.roots)]
    pictures: dict[int, Boxed] = {}
    wrong: dict[int, tuple[str, str]] = {}  # it is no fault if no split holds the file
    for row, path in enumerate(progress(paths, "Reading boxes")):
        try:
            element = fromstring(read_text(path, encoding, faults).lstrip())
            pictures[row] = _picture(path, root, element, finders)
        except (ParseError, OverflowError) as error:
            wrong[row] = f"not a valid annotation ({error})", "Mend the XML."
        except ValueError as error:
            wrong[row] = str(error).removeprefix(f"{path}: "), ""
    any_image = next((picture.path for picture in pictures.values()), root)
    with_images = [
        (path, pictures[row].path if row in pictures else any_image.with_name(path.name))
        for row, path in enumerate(paths)
    ]
    places = place_pictures(with_images, listed_subsets(files, paths, encoding, faults), faults)
    for row, place in places.items():
        if row in wrong:
            faults.bad_row(paths[row], *wrong[row])
        else:
            pictures[row].split, pictures[row].origin = place
    return [pictures[row] for row in places if row in pictures]


def _picture(path: Path, root: Path, element: Element, finders: Sequence[PictureFinder]) -> Boxed:
    if all(element.find(tag) is None for tag in ("size", "filename", "object")):
        raise ValueError(f"not VOC's XML: <{element.tag}> has no filename, size or object")
    width, height = (
        round(float(element.findtext(f"size/{side}", "").strip() or 0))
        for side in ("width", "height")
    )
    boxes = list(map(_box, element.findall("object")))  # a person's parts are no objects
    relative = path.relative_to(root)
    image = _image(path, relative, portable(element.findtext("filename", "")), finders)
    parts = relative.with_suffix("").parts
    key = "/".join(parts[parts.index("Annotations") + 1 :] if "Annotations" in parts else parts)
    size = (width, height) if width and height else None
    picture = Boxed(str(path), key, image, size, boxes=boxes)
    if element.findtext("source/annotation", "").startswith(MODEL_LABELLED):
        now = fingerprint([edge + 1 for edge in corners] for _, corners, _ in boxes)
        # LabelImg sets `verified` on a picture that its user has passed.
        is_verified = element.get("verified") == "yes"
        picture.unchecked = element.findtext(f"source/{MARK}", now) == now and not is_verified
    return picture


def _image(path: Path, relative: PurePath, stated: str, finders: Sequence[PictureFinder]) -> Path:
    """Finds the picture whose path ends most like the file's. The stated name is often stale."""
    names = [relative.with_suffix(PurePath(stated).suffix or ".jpg").as_posix()]
    if PurePath(stated).name:
        names.append((relative.parent / PurePath(stated).name).as_posix())
    for name in names:
        for finder in finders:
            if image := finder.find(name, subset=relative.parent.name, beside=path.parent):
                return image
    raise ValueError("no picture has its name; set image_dir to their folder")


def _box(entry: Element) -> tuple[str, list[int], str]:
    if not (name := entry.findtext("name", "").strip()):
        raise ValueError("an object has no name")
    is_difficult = entry.findtext("difficult", "").strip().lower() in ("1", "true")
    return name, _corners(entry), DIFFICULT if is_difficult else ""


def _corners(entry: Element) -> list[int]:
    if (turned := entry.find("robndbox")) is not None:  # roLabelImg's, in radians
        x, y, width, height = four_pixels([turned.findtext(tag) for tag in ("cx", "cy", "w", "h")])
        degrees = math.degrees(float(turned.findtext("angle", "0")))
        return around_turned(x - width / 2, y - height / 2, width, height, degrees)
    if entry.find("bndbox") is None and (outline := entry.find("polygon")) is not None:
        points = [tag.text or "" for tag in outline.iter() if tag.tag[0] in "xy"]
        return around_points(list(map(float, points)))
    left, top, right, bottom = four_pixels([entry.findtext(f"bndbox/{tag}") for tag in CORNERS])
    if degrees := float(entry.findtext("attributes/attribute[name='rotation']/value") or 0):
        # Only CVAT writes this, and its edges count from 0.
        return around_turned(left, top, right - left, bottom - top, degrees)
    return [round(edge) - 1 for edge in (left, top, right, bottom)]


PART = FormatPart(
    name="voc",
    code="read_voc",
    label="PASCAL VOC boxes",
    summary="[An XML file of named boxes](boxes.md) for each picture.",
    settings=VocSettings,
    lists_folder=True,
    every_instance=True,
    place=9,
)
