"""The Flickr30K Entities layout: split lists, `Sentences/<id>.txt` and `Annotations/<id>.xml`."""

import re
from collections import defaultdict
from pathlib import Path
from xml.etree import ElementTree

from crossground.data.files import Files
from crossground.data.scenes import Caption, Phrase, Scene, build_tables, check_images
from crossground.data.tables import SPLITS, LocalizationTables
from crossground.data.text_files import read_lines, read_text
from crossground.errors import Faults, InputError
from crossground.runtime.progress import progress
from crossground.specs.part_settings import LocalizationData
from crossground.specs.parts import FormatPart, PublicData
from crossground.specs.settings import Count, Settings, Text, setting

MARKUP = re.compile(r"\[/EN#(\d+)/(\S+) +([^\[\]]*?) *\]")
NOT_VISUAL = "0"
CORNERS = ("xmin", "ymin", "xmax", "ymax")

Boxes = dict[str, list[list[int]]]


class Subset(Settings):
    train: Count = setting("Training images")
    val: Count = setting("Validation images")
    test: Count = setting("Test images")


class FlickrSettings(LocalizationData):
    path: Text | None = setting("A [local copy](data.md): a folder or an archive", None)
    subset: Subset | None = setting("Use only the first images of each split", None)

    @property
    def subset_size(self) -> int | None:
        return sum(self.subset.as_dict().values()) if self.subset else None


def parse_caption(line: str, boxes: Boxes, where: str) -> Caption:
    text, phrases, done = "", [], 0
    for match in MARKUP.finditer(line):
        chain = None if match[1] == NOT_VISUAL else match[1]
        text += line[done : match.start()]
        own = boxes.get(chain, []) if chain else []
        phrases.append(
            Phrase(len(text), len(text) + len(match[3]), own, chain, match[2].split("/"))
        )
        text += match[3]
        done = match.end()
    text += line[done:]
    if "/EN#" in text:
        raise InputError(f"{where}: broken markup; expected [/EN#<chain>/<type> words]")
    return Caption(where, text, phrases)


def read_annotation(path: Path) -> tuple[tuple[int, int], Boxes]:
    """The image's size, and each chain's boxes, made 0-based."""
    try:
        root = ElementTree.fromstring(read_text(path))
        size = int(root.findtext("size/width", "")), int(root.findtext("size/height", ""))
        boxes: Boxes = defaultdict(list)
        for entity in root.iter("object"):
            for box in entity.findall("bndbox"):
                corners = [int(box.findtext(corner, "")) - 1 for corner in CORNERS]
                for name in entity.findall("name"):
                    boxes[(name.text or "").strip()].append(corners)
    except (ElementTree.ParseError, ValueError) as error:
        raise InputError(f"{path}: not a valid annotation ({error})") from None
    return size, boxes


def read_scenes(
    files: Files, subset: dict[str, int] | None, faults: Faults
) -> tuple[list[Scene], list[Scene]]:
    """The run's scenes, and the training ones that the subset leaves out."""
    scenes, unseen = [], []
    for split in SPLITS:
        listing = files.find(f"{split}.txt")
        listed = read_lines(listing)
        chosen = _choose(files, split, [key for _, key in listed], subset, faults)
        for number, key in progress(listed, f"Reading {split}"):
            where = f"{listing}, line {number}"
            try:
                if key in chosen:
                    size, boxes = read_annotation(files.find(f"Annotations/{key}.xml"))
                    image = files.get(f"{key}.jpg") or files.get(f"{key}.png")
                    image = image or listing.parent / f"{key}.jpg"
                    scenes.append(
                        Scene(where, key, split, image, size, _captions(files, key, boxes))
                    )
                elif split == "train":
                    path = files.get(f"Annotations/{key}.xml")
                    known, boxes = read_annotation(path) if path else (None, {})
                    unseen.append(
                        Scene(where, key, split, Path(), known, _captions(files, key, boxes))
                    )
            except InputError as error:
                faults.add(where, str(error))
    return scenes, unseen


def read_flickr30k(files: Files, settings: FlickrSettings) -> LocalizationTables:
    faults = Faults(str(files))
    scenes, unseen = read_scenes(
        files, settings.subset.as_dict() if settings.subset else None, faults
    )
    check_images(scenes, settings.rescale_images, faults)
    return build_tables(scenes, faults, unseen)


def _captions(files: Files, key: str, boxes: Boxes) -> list[Caption]:
    path = files.find(f"Sentences/{key}.txt")
    return [parse_caption(line, boxes, f"{path}, line {n}") for n, line in read_lines(path)]


def _choose(
    files: Files, split: str, official: list[str], subset: dict[str, int] | None, faults: Faults
) -> set[str]:
    """A subset takes the first ids of `subset/<split>.txt` if there is one, else of the split."""
    if subset is None:
        return set(official)
    if (own := files.get(f"subset/{split}.txt")) is None:
        return set(official[: subset[split]])
    listed, known = read_lines(own)[: subset[split]], set(official)
    for number, key in listed:
        if key not in known:
            faults.add(f"{own}, line {number}", f"'{key}' is not in {split}.txt")
    return {key for _, key in listed}


PART = FormatPart(
    name="flickr30k",
    code="read_flickr30k",
    label="Flickr30K Entities",
    summary="Photos with five captions each, and boxes for their phrases.",
    settings=FlickrSettings,
    public=PublicData(
        "flickr30k",
        {"raw": ("train.txt", "val.txt", "test.txt", "annotations.zip", "flickr30k-images.zip")},
        images=31_783,
    ),
    place=6,
)
