"""COCO JSON as MDETR writes it: an `images` entry for each caption, and boxes tied to its text."""

from collections import defaultdict
from typing import Any

from crossground.data.annotations.coco_files import CocoFile
from crossground.data.boxes import four_pixels
from crossground.data.decoding.json_files import string
from crossground.data.files import Files
from crossground.data.scenes import Caption, Phrase, Scene, build_tables, check_images
from crossground.data.splitting.scene_splits import split_scenes
from crossground.data.tables import SPLITS, LocalizationTables
from crossground.data.tabular.cells import image_folder
from crossground.specs.part_settings import OwnLocalizationData
from crossground.specs.parts import FormatPart
from crossground.specs.reading_settings import TextFileSettings
from crossground.specs.settings import Text, setting

Spans = dict[tuple[int, int], list[list[int]]]


class CocoSettings(TextFileSettings, OwnLocalizationData):
    train: Text = setting("The training split's file")
    val: Text = setting("The validation split's file")
    test: Text = setting("The test split's file")

    def files(self) -> list[str]:
        return [self.train, self.val, self.test]


def read_coco(files: Files, settings: CocoSettings) -> LocalizationTables:
    faults, scenes = settings.faults(files), []
    paths = dict(zip(SPLITS, files.roots, strict=True))
    for split, path in paths.items():
        folder = image_folder(files.roots[0], settings.image_dir)
        scenes += _scenes(CocoFile(path, folder, settings.encoding, faults, split=split), split)
    if len({scene.id for scene in scenes}) < len({scene.path for scene in scenes}):
        for scene in scenes:  # each split's folder has its own 1.jpg
            scene.id = f"{scene.split}/{scene.id}"
    origins = {split: f"the file {path.name}" for split, path in paths.items()}
    scenes = check_images(scenes, settings.rescale_images, faults)
    scenes, summary = split_scenes(scenes, origins, faults)
    return build_tables(scenes, faults, splits=summary)


def _scenes(file: CocoFile, split: str) -> list[Scene]:
    boxes: dict[str, Spans] = defaultdict(lambda: defaultdict(list))
    for where, key, annotation in file.annotations():
        with file.reading(where, spoils=key):
            box = _box(annotation["bbox"])
            for span in _join_words(_spans(annotation["tokens_positive"])):
                boxes[key][span].append(box)
    scenes: dict[str, Scene] = {}
    for key, image in file.images.items():
        if image is None:
            continue
        with file.reading(image.where):
            phrases = [Phrase(*span, its_boxes) for span, its_boxes in sorted(boxes[key].items())]
            caption = Caption(image.where, string(image.entry, "caption"), phrases)
            scene = Scene(image.where, image.name, split, image.path, image.size, [])
            scenes.setdefault(image.name, scene).captions.append(caption)
    return list(scenes.values())


def _box(bbox: Any) -> list[int]:
    x, y, width, height = four_pixels(bbox)
    if min(width, height) < 0:
        raise ValueError("the box is inverted")
    return [round(x), round(y), round(x + max(width - 1, 0)), round(y + max(height - 1, 0))]


def _spans(given: Any) -> list[tuple[int, int]]:
    if not given or not all(isinstance(span, list) and len(span) == 2 for span in given):
        raise ValueError("tokens_positive is not a list of [start, end]")
    return [(int(start), int(end)) for start, end in given]


def _join_words(spans: list[tuple[int, int]]) -> list[tuple[int, int]]:
    """Joins spans that are one character apart, since some files list a phrase word by word."""
    joined: list[tuple[int, int]] = []
    for start, end in sorted(spans):
        if joined and start <= joined[-1][1] + 1:
            joined[-1] = joined[-1][0], max(end, joined[-1][1])
        else:
            joined.append((start, end))
    return joined


PART = FormatPart(
    name="coco",
    code="read_coco",
    label="MDETR-style COCO",
    summary="[Captions with boxes tied to their words](own-data.md).",
    settings=CocoSettings,
    place=8,
)
