"""Boxes every instance of some names in every photo of a folder."""

from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np

from crossground.data.names import fold
from crossground.data.pictures.images import checked_size
from crossground.data.pictures.photos import list_photos
from crossground.data.words import words
from crossground.encoders.stored import Picture
from crossground.errors import InputError
from crossground.localization.detection.head import DetectionHead
from crossground.localization.detection.instances import OVERLAP, instances_of, pretrained_scores
from crossground.localization.detection.queries import name_queries
from crossground.runtime.progress import progress
from crossground.serving.boxes.box_model import BoxModel
from crossground.store.namespace import read_entries


class Instance(NamedTuple):
    box: tuple[int, ...]
    score: float


class Labelled(NamedTuple):
    """`name` is the photo's path from its folder. `instances` has a list for each class."""

    name: str
    path: Path
    size: tuple[int, int]
    instances: list[list[Instance]]


class Labeller:
    def __init__(self, model: BoxModel) -> None:
        if not model.is_detector:
            raise InputError(
                f"{model.name}: has no detector; use `modern` features, or --model pretrained"
            )
        self.model, self._queries = model, dict[str, np.ndarray]()
        detects = model.folder and model.folder.notes.get("detects")
        self.head = (
            DetectionHead.load(model.folder.path / "detector.safetensors")
            if model.folder and detects
            else None
        )

    @property
    def classes(self) -> list[str]:
        """The names that it was trained on. Any other is found by the pretrained detector."""
        return self.head.names if self.head else []

    def class_named(self, phrase: str) -> str | None:
        """The class that a phrase ends in, in the singular or the plural."""
        ending = f" {' '.join(words(phrase))}".removesuffix("s")
        fitting = (
            own
            for own in self.classes
            if ending.endswith(f" {' '.join(words(own))}".removesuffix("s"))
        )
        return max(fitting, key=len, default=None)

    def boxes(
        self,
        boxes: np.ndarray,
        vectors: np.ndarray,
        size: tuple[int, int],
        names: Sequence[str],
        least: float,
    ) -> list[list[Instance]]:
        """For each name, from one picture's entry in the store. Its last region is the whole."""
        boxes = boxes[:-1]
        vectors = vectors[:-1].astype(np.float32)
        found = []
        known = {fold(name): number for number, name in enumerate(self.classes)}
        if new := [own for own in names if fold(own) not in known and own not in self._queries]:
            self._queries |= zip(
                new, name_queries(self.model.phrases, new, vectors.shape[1]), strict=True
            )
        moved, learned = self.head.detect(boxes, vectors, size) if self.head else (boxes, vectors)
        for name in names:
            if self.head and fold(name) in known:
                own = moved
                scores = learned[:, known[fold(name)]]
                overlap = self.head.overlap
            else:
                own = boxes
                scores = pretrained_scores(vectors @ self._queries[name])
                overlap = OVERLAP
            places = instances_of(own, scores, least, overlap)
            found.append([Instance(tuple(own[n].tolist()), float(scores[n])) for n in places])
        return found

    def label(
        self, photos: dict[str, Picture], names: Sequence[str], least: float
    ) -> Iterator[Labelled]:
        """One photo's vectors are held at a time."""
        places = self.model.encode(list(photos.values()))
        for (name, picture), place in progress(
            zip(photos.items(), places, strict=True), "Labelling", len(places)
        ):
            (entry,) = read_entries([place])
            found = self.boxes(entry["boxes"], entry["vectors"], picture.size, names, least)
            yield Labelled(name, Path(picture.path), picture.size, found)


def readable_photos(folder: Path) -> tuple[dict[str, Picture], dict[str, str]]:
    """By their paths from the folder; and the cause for each file that is left out."""
    if not folder.is_dir():
        raise InputError(f"{folder}: no such folder")
    listing, photos = list_photos(str(folder)), {}
    for name in progress(listing.names, "Checking photos"):
        try:
            photos[name] = Picture(str(folder / name), checked_size(folder / name))
        except InputError as error:
            listing.skipped[name] = str(error).removeprefix(f"{folder / name}: ")
    return photos, listing.skipped
