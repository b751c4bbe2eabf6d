"""The re-rankers. Each turns a block of queries' similarities into scores to rank by."""

from collections.abc import Callable
from functools import cached_property

import numpy as np

from crossground.retrieval.collection import DIRECTIONS, Collection
from crossground.retrieval.matchers.base import Matcher, compare
from crossground.retrieval.rerankers.class_evidence import ClassEvidence, rank_by_class
from crossground.retrieval.rerankers.cross_specificity import CrossSpecificity

# Whether each re-ranker reads the true classes of the gallery.
USES_GALLERY_LABELS = {
    "none": False,
    "cross_specificity": True,
    "label_control": True,
    "predicted_labels": False,
    "class_evidence": True,
}

Rerank = Callable[[np.ndarray, np.ndarray], np.ndarray]  # (query vectors, similarity) to scores


class Gallery:
    """The items searched in one direction. Labels go only to the re-rankers that use them."""

    def __init__(
        self,
        vectors: np.ndarray,
        direction: str,
        matcher: Matcher,
        evidence: ClassEvidence,
        training: Collection,
        regression: CrossSpecificity,
    ) -> None:
        self.vectors, self.direction, self.matcher = vectors, direction, matcher
        self.evidence, self.training, self.regression = evidence, training, regression
        self.asked, self.searched = DIRECTIONS[direction]
        self.embedded = matcher.embed(vectors, self.searched, direction)

    def similarity(self, queries: np.ndarray) -> np.ndarray:
        return compare(self.matcher.embed(queries, self.asked, self.direction), self.embedded)

    def reranker(self, name: str, labels: np.ndarray | None) -> Rerank:
        posterior = self.evidence.posterior
        if name == "none":
            return lambda queries, similarity: similarity
        if name == "predicted_labels":
            likeliest = posterior.predict(self.vectors, self.searched).argmax(axis=1)
            return self._cross_specificity(posterior.classes[likeliest])
        assert labels is not None
        if name == "cross_specificity":
            return self._cross_specificity(labels)
        columns = np.searchsorted(posterior.classes, labels)
        if name == "label_control":
            return lambda queries, _: posterior.predict(queries, self.asked)[:, columns]
        class_scores = self.evidence.scorer(self.vectors, columns, self.direction)
        return lambda queries, similarity: rank_by_class(similarity, class_scores(queries), columns)

    @cached_property
    def _training_queries(self) -> np.ndarray:
        return self.matcher.embed(
            self.training.samples(self.asked).vectors, self.asked, self.direction
        )

    def _cross_specificity(self, labels: np.ndarray) -> Rerank:
        fitted = CrossSpecificity(**self.regression.get_params()).fit_lookup(
            lambda rows, items: compare(self._training_queries[rows], self.embedded[items]),
            self.training.samples(self.asked).labels,
            labels,
        )
        return lambda queries, similarity: fitted.transform(similarity)
