"""Specificity without labels, as nearest-neighbour normalisation (Chowdhury et al. 2024)."""

from collections.abc import Iterator, Mapping, Sequence
from copy import copy
from typing import Any, Self

import numpy as np

from crossground.numerics.neighbours import nearest_mean
from crossground.retrieval.rerankers.base import Gallery, Reranker
from crossground.specs.part_settings import Grid
from crossground.specs.parts import RerankerPart
from crossground.specs.settings import Count, NotNegative, Values, setting

MAX_REFERENCES = 4000


class NormalisedGrid(Grid):
    weight: Values[NotNegative] = setting(
        "How much of an item's level is taken off", (0, 0.25, 0.5, 0.75)
    )
    neighbours: Values[Count] = setting("How many training queries set that level", (4, 16, 64))


class Normalised(Reranker):
    """score[q, g] = similarity[q, g] - weight * (level[g] - 1/2), where an item's level is its mean
    similarity to the training queries nearest to it. An item that fits many queries sinks."""

    def __init__(self, gallery: Gallery, weight: float = 0.5, neighbours: int = 16) -> None:
        references = gallery.training.samples(gallery.asked).evenly_spaced(MAX_REFERENCES)
        known = gallery.matcher.embed(references.vectors, gallery.asked, gallery.direction)
        items, self.weight = gallery.embedded, weight
        self.levels = nearest_mean(
            lambda rows: gallery.matcher.compare(known, items[rows]).T,
            (len(items), len(known)),
            neighbours,
        )

    @classmethod
    def sweep(cls, gallery: Gallery, points: Sequence[Mapping[str, Any]]) -> Iterator[Self]:
        counts = {point["neighbours"] for point in points}
        levelled = {count: cls(gallery, neighbours=count) for count in counts}
        for point in points:
            reranker = copy(levelled[point["neighbours"]])
            reranker.weight = point["weight"]
            yield reranker

    def scores(self, queries: np.ndarray, similarity: np.ndarray) -> np.ndarray:
        return similarity - self.weight * (self.levels - 0.5)


PART = RerankerPart(
    name="normalised",
    code="Normalised",
    label="Normalised",
    summary="Lowers the items that fit many training queries well, with no classes.",
    settings=NormalisedGrid,
    exportable=True,
    place=5,
)
