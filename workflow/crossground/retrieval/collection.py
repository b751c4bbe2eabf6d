"""Labelled image and text vectors, as matchers and re-rankers take them."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np
from sklearn.utils import check_array

from crossground.errors import InputError
from crossground.specs.parts import Relevance

# The query's modality, then the gallery's.
DIRECTIONS = {"i2t": ("images", "texts"), "t2i": ("texts", "images")}
MODALITIES = ("images", "texts")


def finite_matrix(values: Any, dtype: Any = np.float64) -> np.ndarray:
    try:
        return np.asarray(check_array(values, dtype=dtype))
    except ValueError as error:
        raise InputError(str(error).partition("\n")[0]) from None


@dataclass
class Samples:
    """One modality's samples. Samples of the same picture share a `group`, across modalities."""

    vectors: np.ndarray
    labels: np.ndarray
    groups: np.ndarray
    ids: np.ndarray

    def __len__(self) -> int:
        return len(self.vectors)

    def __getitem__(self, rows: np.ndarray | slice) -> "Samples":
        return Samples(self.vectors[rows], self.labels[rows], self.groups[rows], self.ids[rows])

    def evenly_spaced(self, most: int) -> "Samples":
        """Evenly spaced samples, `most` at the most."""
        return self[:: max(1, -(-len(self) // most))]

    def __add__(self, other: "Samples") -> "Samples":
        return Samples(
            *map(np.concatenate, zip(vars(self).values(), vars(other).values(), strict=True))
        )


@dataclass
class Collection:
    """`captions` are further texts of the images: for training, never queries or gallery items.

    `aligned` says that the two modalities already share a space. Data without classes has the
    empty label throughout.
    """

    images: Samples
    texts: Samples
    captions: Samples
    aligned: bool = False
    relevance: Relevance = "class"

    @classmethod
    def from_arrays(cls, images: Any, texts: Any, labels: Any, text_labels: Any) -> "Collection":
        """Rows are pairs, unless the texts have labels of their own."""
        images, texts = (finite_matrix(rows) for rows in (images, texts))
        labels = np.zeros(len(images), int) if labels is None else np.asarray(labels)
        paired = text_labels is None
        text_labels = labels if paired else np.asarray(text_labels)
        if labels.shape != (len(images),) or text_labels.shape != (len(texts),):
            raise InputError(
                f"{len(images)} images and {len(texts)} texts do not fit labels of shapes "
                f"{labels.shape} and {text_labels.shape}"
            )
        own = np.arange(len(images))
        others = own if paired else len(images) + np.arange(len(texts))
        samples = Samples(texts, text_labels, others, others)
        return cls(Samples(images, labels, own, own), samples, samples[:0])

    def samples(self, modality: str) -> Samples:
        return self.images if modality == "images" else self.texts

    def with_captions(self, modality: str) -> Samples:
        return self.images if modality == "images" else self.texts + self.captions

    def has_two_classes(self) -> bool:
        return all(len(np.unique(own.labels)) > 1 for own in (self.images, self.texts))

    def pairs(self) -> tuple[Samples, Samples]:
        """Corresponding rows. An unpaired text takes an image of its class, each in turn."""
        row_of = {group: row for row, group in enumerate(self.images.groups)}
        rows = np.array([row_of.get(group, -1) for group in self.texts.groups])
        for label in np.unique(self.texts.labels[rows < 0]):
            lonely = np.flatnonzero((rows < 0) & (self.texts.labels == label))
            if not len(partners := np.flatnonzero(self.images.labels == label)):
                raise InputError(f"class '{label}' has training texts but no training image")
            rows[lonely] = np.resize(partners, len(lonely))
        return self.images[rows], self.texts

    def folds(self, count: int, seed: int) -> Iterator[tuple["Collection", "Collection"]]:
        """(Fitted on, held out) pairs, stratified by class, that keep each group together."""
        rng, fold_of = np.random.default_rng(seed), dict[Any, int]()
        count = min(count, len(self.images), len(self.texts))
        for samples in (self.images, self.texts):
            shuffled = samples[rng.permutation(len(samples))]
            groups = dict.fromkeys(shuffled.groups[np.argsort(shuffled.labels, kind="stable")])
            new = [group for group in groups if group not in fold_of]
            fold_of |= {group: place % count for place, group in enumerate(new)}
        modalities = (self.images, self.texts, self.captions)
        folds = [
            np.array([fold_of[group] for group in samples.groups], np.int64)
            for samples in modalities
        ]
        for held in range(count):
            parts = [
                (s[own != held], s[own == held]) for s, own in zip(modalities, folds, strict=True)
            ]
            fitted, out = zip(*parts, strict=True)
            yield (
                Collection(fitted[0], fitted[1], fitted[2], self.aligned, self.relevance),
                Collection(out[0], out[1], out[2], self.aligned, self.relevance),
            )
