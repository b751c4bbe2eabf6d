"""Cross-specificity: the score (Eq. 2) and each gallery item's logistic regression (Eq. 4)."""

from collections.abc import Callable, Iterator
from typing import Any, Self

import numpy as np
from sklearn.base import BaseEstimator
from sklearn.utils.validation import check_is_fitted

from crossground.errors import InputError
from crossground.retrieval.collection import finite_matrix
from crossground.retrieval.rerankers.base import Gallery, Reranker
from crossground.specs.part_settings import Grid
from crossground.specs.parts import RerankerPart
from crossground.specs.settings import Positive, Values, setting

BLOCK_CELLS = 2_000_000
CACHED_CELLS = 40_000  # Newton's arrays stay in the processor's cache

# The similarities between some training samples of the other modality (rows) and some items.
Lookup = Callable[[np.ndarray, np.ndarray], np.ndarray]


def fit_regressions(positives: np.ndarray, negatives: np.ndarray, c: float) -> np.ndarray:
    """One (intercept, slope) for each row, minimising slope^2 / 2 + c * log loss."""
    step = max(1, CACHED_CELLS // (positives.shape[1] + negatives.shape[1]))
    blocks = [slice(start, start + step) for start in range(0, len(positives), step)]
    return np.vstack([_newton(positives[rows], negatives[rows], c) for rows in blocks])


def _newton(positives: np.ndarray, negatives: np.ndarray, c: float) -> np.ndarray:
    x = np.hstack([positives, negatives]).astype(np.float64, copy=False)
    centre = x.mean(axis=1)
    x -= centre[:, None]
    count, share, squares = x.shape[1], positives.shape[1], x * x
    target = x[:, :share].sum(axis=1)
    intercept, slope = np.full(len(x), np.log(share / (count - share))), np.zeros(len(x))
    reach, ones = np.abs(x).max(axis=1), np.ones(count)
    for _ in range(200):
        # With t = tanh(logit / 2), the probability is (1 + t) / 2 and its slope (1 - t^2) / 4.
        t = x * (slope / 2)[:, None]
        t += (intercept / 2)[:, None]
        np.tanh(t, out=t)
        g0, g1 = (count + t @ ones) / 2 - share, np.vecdot(t, x) / 2 - target + slope / c
        np.subtract(1, np.square(t, out=t), out=t)
        h00, h01, h11 = t @ ones / 4 + 1e-12, np.vecdot(t, x) / 4, np.vecdot(t, squares) / 4 + 1 / c
        determinant = h00 * h11 - h01**2
        d0, d1 = (h11 * g0 - h01 * g1) / determinant, (h00 * g1 - h01 * g0) / determinant
        change = np.abs(d0) + np.abs(d1) * reach  # the most that any logit moves
        damping = np.minimum(1, (8 + np.abs(slope) * reach) / np.maximum(change, 1e-300))
        intercept, slope = intercept - damping * d0, slope - damping * d1
        if change.max() < 1e-4:  # the next step would be about its square
            break
    return np.stack([intercept - slope * centre, slope], axis=1)


def cross_specificity(lookup: Lookup, other_labels: np.ndarray, labels: np.ndarray) -> np.ndarray:
    """Each item's mean similarity, held to [0, 1], to the other modality's samples of its class."""
    scores = np.full(len(labels), np.nan)
    for same, items in _classes(other_labels, labels):
        for block in _blocks(items, len(same)):
            scores[block] = np.clip(lookup(same, block), 0, 1).mean(axis=0)
    return scores


class CrossSpecificity(BaseEstimator):
    """Re-ranks a labelled gallery by the logit of P(match | similarity), fitted for each item.

    score[q, g] = a_g + b_g * similarity[q, g]. An item's positives are its similarities to the
    training queries of its class. Its negatives are those to as many from other classes, drawn
    once per class so that the gallery's order does not matter.

    Args:
        c: The inverse of the slope's L2 penalty, as in scikit-learn.
        seed: For the draw of negatives.

    Attributes:
        coefficients_: Gallery x 2, holding a_g and b_g.
    """

    def __init__(self, c: float = 0.1, seed: int = 0) -> None:
        self.c, self.seed = c, seed

    def fit(self, similarity: Any, training_labels: Any, gallery_labels: Any) -> Self:
        """`similarity` is training queries x gallery; the labels are their classes."""
        similarity = finite_matrix(similarity, "numeric")
        if similarity.shape != (len(training_labels), len(gallery_labels)):
            raise InputError(f"a similarity of shape {similarity.shape} does not fit the labels")
        return self.fit_lookup(
            lambda rows, items: similarity[np.ix_(rows, items)],
            np.asarray(training_labels),
            np.asarray(gallery_labels),
        )

    def fit_lookup(self, lookup: Lookup, training_labels: np.ndarray, labels: np.ndarray) -> Self:
        """As `fit`, without ever holding the whole matrix."""
        classes = list(np.unique(training_labels))
        self.coefficients_ = np.empty((len(labels), 2))
        for same, items in _classes(training_labels, labels):
            label = labels[items[0]]
            if not len(others := np.flatnonzero(training_labels != label)):
                raise InputError("cross-specificity needs training samples of two classes")
            rng = np.random.default_rng([self.seed, classes.index(label)])
            negatives = rng.choice(others, min(len(same), len(others)), replace=False)
            for block in _blocks(items, 2 * len(same)):
                fitted = fit_regressions(lookup(same, block).T, lookup(negatives, block).T, self.c)
                self.coefficients_[block] = fitted
        return self

    def transform(self, similarity: Any) -> np.ndarray:
        """The logits for a queries x gallery similarity. Probabilities would saturate into ties."""
        check_is_fitted(self)
        if np.shape(similarity)[-1] != len(self.coefficients_):
            raise InputError(f"expected a column for each of {len(self.coefficients_)} items")
        return self.coefficients_[:, 0] + self.coefficients_[:, 1] * similarity


def _classes(
    other_labels: np.ndarray, labels: np.ndarray
) -> Iterator[tuple[np.ndarray, np.ndarray]]:
    for label in np.unique(labels):
        if not len(same := np.flatnonzero(other_labels == label)):
            raise InputError(f"class '{label}' has no training sample in the other modality")
        yield same, np.flatnonzero(labels == label)


def _blocks(items: np.ndarray, width: int) -> list[np.ndarray]:
    return np.array_split(items, min(len(items), -(-len(items) * width // BLOCK_CELLS)))


class SpecificityReranker(Reranker):
    def __init__(self, gallery: Gallery, c: float = 0.1) -> None:
        self.gallery = gallery
        self.fitted = CrossSpecificity(c, gallery.seed).fit_lookup(
            lambda rows, items: gallery.matcher.compare(
                gallery.training_queries[rows], gallery.embedded[items]
            ),
            gallery.training.samples(gallery.asked).labels,
            self.classes(),
        )

    def classes(self) -> np.ndarray:
        return self.gallery.labels

    def scores(self, queries: np.ndarray, similarity: np.ndarray) -> np.ndarray:
        return self.fitted.transform(similarity)


class SpecificityGrid(Grid):
    c: Values[Positive] = setting(
        "The inverse of the regressions' penalty", (0.01, 0.1, 1, 10, 100)
    )


PART = RerankerPart(
    name="cross_specificity",
    code="SpecificityReranker",
    label="Cross-specificity",
    summary="Learns, for each gallery item, how high a similarity must be to mean a match.",
    settings=SpecificityGrid,
    needs_classes=True,
    reads_gallery_labels=True,
    always=True,
    place=20,
)
