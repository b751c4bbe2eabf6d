"""Trains a detection head on the photos that a person has finished."""

from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pandas as pd
import torch

from crossground.data.annotations.named_boxes import CORNERS, DIFFICULT
from crossground.data.boxes import area, intersection
from crossground.encoders.stored import Picture
from crossground.errors import counted
from crossground.localization.detection.average_precision import (
    THRESHOLDS,
    match_boxes,
    mean_precision,
)
from crossground.localization.detection.head import DetectionHead
from crossground.localization.detection.training import LEAST_SCORE, train_head
from crossground.serving.boxes.box_model import BoxModel
from crossground.serving.boxes.corrections import ReviewPhoto
from crossground.serving.boxes.region_model import RegionModel
from crossground.serving.boxes.tiles import view_boxes, views
from crossground.shortage import ignoring_damage
from crossground.specs.config import Detector
from crossground.specs.loading import load_config
from crossground.store.arrays import array_notes
from crossground.store.digests import bytes_digest, digest
from crossground.store.namespace import read_entries
from crossground.store.shards import Place
from crossground.version import __version__

HELD_OUT_EVERY, SEED = 4, 0
LEAST_GAIN = 0.1  # in AP50; on a few photos, a smaller one is often chance
STEPS_A_PHOTO, FEWEST_STEPS = 25, 200
WHOLE = 0.9  # a tile that shows less of a box than this teaches nothing about it


class Taught(NamedTuple):
    """Holds the model that proposes from now on, and a sentence that says why."""

    model: BoxModel
    sentence: str


class StoredViews:
    """Gives the stored regions of some photos and their tiles, and holds their true boxes."""

    def __init__(self, model: RegionModel, photos: Sequence[ReviewPhoto], tiles: int) -> None:
        pictures = [Picture(str(photo.path), photo.size) for photo in photos]
        stored = iter(
            [
                (place, picture.size)
                for shown in views(pictures, tiles)
                for place, picture in zip(model.encode(shown), shown, strict=True)
            ]
        )
        self.places: dict[str, tuple[Place, tuple[int, int]]] = {}
        rows = []
        for photo in photos:
            for number, view in enumerate(view_boxes(photo.size, tiles)):
                self.places[key := f"{number} {photo.name!a}"] = next(stored)
                rows += [(key, *row) for row in _boxes_in(view, photo)]
        self.ids = list(self.places)
        self.digest = digest([bytes_digest(self.regions(key)[1].tobytes()) for key in self.ids])
        self.truth = pd.DataFrame(rows, columns=["image_id", "name", *CORNERS, "ignored"])

    def regions(self, key: str) -> tuple[np.ndarray, np.ndarray, tuple[int, int]]:
        """Returns a view's boxes, vectors and size. The last region is all of it."""
        place, size = self.places[key]
        (entry,) = read_entries([place])
        return entry["boxes"], entry["vectors"], size

    def __getitem__(self, key: str) -> tuple[np.ndarray, np.ndarray, tuple[int, int]]:
        boxes, vectors, size = self.regions(key)
        return boxes[:-1], vectors[:-1].astype(np.float32), size


def _boxes_in(view: np.ndarray, photo: ReviewPhoto) -> list[tuple[object, ...]]:
    """Returns the name, the corners and the kind of each of a photo's boxes that a view shows."""
    low, high = np.tile(view[:2], 2), np.tile(view[2:], 2)
    return [
        (name, *(np.clip(box, low, high) - low).tolist(), "" if share >= WHOLE else DIFFICULT)
        for name, box, _ in photo.boxes
        if (share := intersection(np.array(box), view) / area(np.array(box)))
    ]


def teach(model: BoxModel, finished: Sequence[ReviewPhoto], tiles: int, kept: Path) -> Taught:
    """Trains on the finished photos, unless the file `kept` holds the head of that very training.

    The model stays unless it is clearly beaten on a held-out quarter of the photos. A name that
    none of them shows is left to the model too.
    """
    if not isinstance(model, RegionModel) or model.detector is None:
        return Taught(model, "This detector cannot be trained; the pretrained one can.")
    boxed = [photo for photo in finished if photo.boxes]
    if len(boxed) < 2:
        return Taught(model, "Training needs two finished photos that have boxes.")
    empty = [photo for photo in finished if not photo.boxes]
    held = {photo.name for photos in (boxed, empty) for photo in photos[1::HELD_OUT_EVERY]}
    training, validation = (
        StoredViews(model, [photo for photo in finished if (photo.name in held) == side], tiles)
        for side in (False, True)
    )
    truth = pd.concat([training.truth, validation.truth], ignore_index=True)
    names = sorted(set(truth["name"]))
    before, settings = _ap50(model, names, validation), _settings(len(training.ids))
    lesson = digest(
        training.digest, validation.digest, truth.to_json(), before, repr(settings), __version__
    )
    notes = {}
    with ignoring_damage():
        notes = array_notes(kept)
    if notes.get("lesson") != lesson:
        torch.manual_seed(SEED)
        queries = model.queries(names, training[training.ids[0]][1].shape[1])
        zero_shot = DetectionHead(names, queries, model.detector)
        head, curve = train_head(
            zero_shot, training, validation, truth, settings, SEED, before + LEAST_GAIN
        )
        notes = {"lesson": lesson, "ap50": max(point["ap50"] for point in curve[1:])}
        head.save(kept, **notes)
    head, photos = (
        DetectionHead.load(kept, model.detector),
        counted(len(finished), "finished photo"),
    )
    scores = (
        f"In a trial that held out {len(held):,} of them, AP50 went from {before:.0%} to "
        f"{notes['ap50']:.0%}."
    )
    if not head.trained:
        return Taught(
            model,
            f"The detector that was trained on {photos} is not used, since it gave no clear gain. "
            f"{scores}",
        )
    return Taught(model.taught(head), f"Trained on {photos}. {scores}")


def _settings(views: int) -> Detector:
    """Returns a run's settings, with fewer steps for a few photos, since somebody is waiting."""
    usual = load_config({}).localization.detector
    steps = min(max(STEPS_A_PHOTO * views, FEWEST_STEPS), usual.steps)
    return usual.model_copy(update={"steps": steps})


def _ap50(model: RegionModel, names: list[str], pictures: StoredViews) -> float:
    rows = [
        (key, name, *box, score)
        for key in pictures.ids
        for name, instances in zip(
            names, model.instances_among(*pictures.regions(key), names, LEAST_SCORE), strict=True
        )
        for box, score in instances
    ]
    found = pd.DataFrame(rows, columns=["image_id", "name", *CORNERS, "score"])
    matches = match_boxes(found, pictures.truth, pictures.ids, THRESHOLDS[:1])
    return float(mean_precision(matches)[0])
