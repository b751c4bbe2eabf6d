"""The baseline that every other re-ranker is compared with."""

import numpy as np

from crossground.retrieval.rerankers.base import Reranker
from crossground.specs.parts import BASELINE, RerankerPart


class Unchanged(Reranker):
    def scores(self, queries: np.ndarray, similarity: np.ndarray) -> np.ndarray:
        return similarity


PART = RerankerPart(
    name=BASELINE,
    code="Unchanged",
    label="No re-ranker",
    summary="The matcher's own similarity.",
    always=True,
    place=0,
)
