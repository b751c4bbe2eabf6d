"""Our re-ranker for labelled galleries: classes by their evidence, items by their similarity."""

from typing import Any

import numpy as np

from crossground.errors import InputError
from crossground.retrieval.rerankers.base import Gallery, Reranker
from crossground.specs.parts import RerankerPart


def rank_by_class(similarity: Any, class_scores: Any, gallery_classes: Any) -> np.ndarray:
    """Scores that order a gallery by class, and by similarity within a class.

    score[q, g] is the rank of class_scores[q, gallery_classes[g]] among the query's class scores,
    plus similarity[q, g] scaled into [0, 1/2].

    Args:
        similarity: Queries x gallery.
        class_scores: Queries x classes; higher is likelier.
        gallery_classes: Each item's column in `class_scores`.

    Returns:
        Queries x gallery.

    Example:
        >>> rank_by_class([[0.9, 0.1, 0.5]], [[0.3, 0.7]], [0, 1, 1]).tolist()
        [[1.5, 2.0, 2.25]]
    """
    from scipy.stats import rankdata

    similarity = np.asarray(similarity, float)
    if similarity.shape != (len(class_scores), len(gallery_classes)):
        raise InputError(f"a similarity of shape {similarity.shape} does not fit the classes")
    if np.isnan(similarity).any() or np.isnan(np.asarray(class_scores, float)).any():
        raise InputError("the similarity or the class scores contain NaN")
    low, span = similarity.min(axis=1, keepdims=True), np.ptp(similarity, axis=1, keepdims=True)
    within = (similarity - low) / (2 * np.maximum(span, 1e-300))
    return rankdata(class_scores, "dense", axis=1)[:, gallery_classes] + within


class ClassEvidenceReranker(Reranker):
    def __init__(self, gallery: Gallery) -> None:
        self.columns = np.searchsorted(gallery.evidence.posterior.classes, gallery.labels)
        self.class_scores = gallery.evidence.scorer(
            gallery.vectors, self.columns, gallery.direction
        )

    def scores(self, queries: np.ndarray, similarity: np.ndarray) -> np.ndarray:
        return rank_by_class(similarity, self.class_scores(queries), self.columns)

    def scores_without(
        self, queries: np.ndarray, similarity: np.ndarray, absent: np.ndarray
    ) -> np.ndarray:
        return rank_by_class(similarity, self.class_scores(queries, ~absent), self.columns)


PART = RerankerPart(
    name="class_evidence",
    code="ClassEvidenceReranker",
    label="Class evidence",
    summary="Orders classes by the query and its nearest items, and each class by similarity.",
    needs_classes=True,
    reads_gallery_labels=True,
    place=40,
)
