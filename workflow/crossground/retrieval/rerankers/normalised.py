"""Specificity without labels, as nearest-neighbour normalisation (Chowdhury et al. 2024)."""

from collections.abc import Iterator, Mapping, Sequence
from copy import copy
from typing import Any, Self

import numpy as np

from crossground.retrieval.normalising import (
    NEIGHBOURS,
    WEIGHT,
    Partners,
    described_pictures,
    nearest_levels,
    normalised,
    partners_among,
)
from crossground.retrieval.rerankers.base import Gallery, Reranker
from crossground.specs.part_settings import Grid
from crossground.specs.parts import RerankerPart
from crossground.specs.settings import Count, NotNegative, Values, setting

MAX_REFERENCES = 4000


class NormalisedGrid(Grid):
    weight: Values[NotNegative] = setting(
        "The share of an item's level (its mean similarity to the nearest training queries) that "
        "is subtracted",
        (0, 0.25, 0.5, 0.75),
    )
    neighbours: Values[Count] = setting("How many training queries set that level", (4, 16, 64))


class Normalised(Reranker):
    """score[q, g] = similarity[q, g] - weight * (level[g] - 1/2), where an item's level is its mean
    similarity to the training queries nearest to it. An item that fits many queries sinks."""

    def __init__(
        self, gallery: Gallery, weight: float = WEIGHT, neighbours: int = NEIGHBOURS
    ) -> None:
        references = gallery.training.samples(gallery.asked).evenly_spaced(MAX_REFERENCES)
        known = gallery.matcher.embed(references.vectors, gallery.asked, gallery.direction)
        items, self.weight = gallery.embedded, weight
        partners: Partners = ()
        if gallery.searched == "images":
            described = described_pictures(references, gallery.training.images)
            partners = partners_among(gallery.vectors, described)
        self.levels = nearest_levels(
            lambda rows: gallery.matcher.compare(known, items[rows]).T,
            (len(items), len(known)),
            neighbours,
            partners,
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
        return normalised(similarity, self.levels, self.weight)


PART = RerankerPart(
    name="normalised",
    code="Normalised",
    label="Normalised",
    summary="Lowers the items that are similar to many training queries. It needs no classes.",
    settings=NormalisedGrid,
    exportable=True,
    default_for=("comparison", "texts"),
    place=5,
)
