"""PASCAL VOC's layout: an XML file for each picture, and perhaps a list for each split."""

from pathlib import Path
from xml.etree import ElementTree

from crossground.data.boxes import four_pixels
from crossground.data.cells import portable
from crossground.data.file_names import IMAGE_SUFFIXES
from crossground.data.files import Files
from crossground.data.named_boxes import DIFFICULT, Boxed, box_tables, split_in
from crossground.data.tables import LocalizationTables
from crossground.data.text_files import read_lines, read_text
from crossground.errors import Faults
from crossground.runtime.progress import progress
from crossground.specs.part_settings import NamedBoxData
from crossground.specs.parts import FormatPart
from crossground.specs.reading_settings import TextFileSettings
from crossground.specs.settings import Text, setting

CORNERS = ("xmin", "ymin", "xmax", "ymax")
LIST_REMEDY = "List the names of XML files, without their ending."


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
    """Those in `ImageSets/Main`'s lists, in their order; with no list, all."""
    root, pictures = files.roots[0], []
    listed: dict[Path, str | None] = {}
    lists = {name: files.get(f"ImageSets/Main/{name}.txt") for name in ("train", "val", "test")}
    lists["train"] = lists["train"] or (None if lists["val"] else files.get("Main/trainval.txt"))
    for split, listing in lists.items():
        for number, key in read_lines(listing, encoding, faults) if listing else []:
            if (path := files.get(f"{key}.xml")) is None:
                faults.bad_row(f"{listing}, line {number}", f"there is no {key}.xml", LIST_REMEDY)
            elif listed.setdefault(path, split) != split:
                cause = f"'{key}' is also in {listed[path]}"
                faults.bad_row(f"{listing}, line {number}", cause, "List a picture in one split.")
    if not any(lists.values()):
        listed = {path: split_in(path, root) for path in files.ending(".xml", root)}
    if not listed:
        faults.add(root, "it holds no XML file")
    for path, own_split in progress(listed.items(), "Reading boxes"):
        try:
            root_element = ElementTree.fromstring(read_text(path, encoding, faults).lstrip())
            pictures.append(_picture(files, path, root_element, own_split))
        except (ElementTree.ParseError, OverflowError) as error:
            faults.bad_row(path, f"not a valid annotation ({error})", "Mend the XML.")
        except ValueError as error:
            faults.bad_row(path, str(error).removeprefix(f"{path}: "))
    return pictures


def _box(entry: ElementTree.Element) -> tuple[str, list[int], str]:
    if not (name := entry.findtext("name", "").strip()):
        raise ValueError("an object has no name")
    corners = four_pixels([entry.findtext(f"bndbox/{corner}") for corner in CORNERS])
    difficult = entry.findtext("difficult", "").strip().lower() in ("1", "true")
    return name, [round(own) - 1 for own in corners], DIFFICULT * difficult


def _picture(files: Files, path: Path, root: ElementTree.Element, split: str | None) -> Boxed:
    if root.find("size") is None and root.find("filename") is None and root.find("object") is None:
        raise ValueError(f"not VOC's XML: <{root.tag}> has no filename, size or object")
    width, height = (
        round(float(root.findtext(f"size/{side}", "").strip() or 0)) for side in ("width", "height")
    )
    boxes = list(map(_box, root.findall("object")))  # a person's parts are no objects
    parts = path.relative_to(files.roots[0]).with_suffix("").parts
    image = _image(files, parts, portable(root.findtext("filename", "")).rpartition("/")[2])
    if image is None:
        raise ValueError("no picture has its name; set image_dir to their folder")
    key = "/".join(parts[parts.index("Annotations") + 1 :] if "Annotations" in parts else parts)
    return Boxed(str(path), key, image, (width, height) if width and height else None, split, boxes)


def _image(files: Files, parts: tuple[str, ...], stated: str) -> Path | None:
    """The picture whose path ends most like the file's own. The stated name is often stale."""
    suffixes = [Path(stated).suffix or ".jpg", *IMAGE_SUFFIXES, *map(str.upper, IMAGE_SUFFIXES)]
    names = ["/".join(parts[n:]) + suffix for n in range(len(parts)) for suffix in suffixes]
    return next(filter(None, map(files.get, [*names, stated])), None)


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
