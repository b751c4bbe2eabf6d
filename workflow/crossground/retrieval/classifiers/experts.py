"""Linear classifiers to be mixed. Each is an array (features + 1) x classes, its intercept last."""

from typing import NamedTuple

import numpy as np

from crossground.retrieval.classes import membership
from crossground.retrieval.classifiers.logistic import centred, fit_logistic
from crossground.retrieval.collection import MODALITIES, Collection, Samples
from crossground.retrieval.evaluation.metrics import row_blocks
from crossground.retrieval.matchers.base import unit

LOGISTIC_C = 30.0
RIDGES = (1.0, 5.0)  # times the mean variance within classes


class Centred(NamedTuple):
    """One modality's samples, and their `rows` and classes' `means` less the overall `mean`."""

    samples: Samples
    mean: np.ndarray
    rows: np.ndarray
    means: np.ndarray
    counts: np.ndarray

    @classmethod
    def of(cls, samples: Samples, classes: np.ndarray) -> "Centred":
        members = membership(samples.labels, classes)
        counts = np.diff(members.indptr)
        mean, rows = centred(samples.vectors)
        return cls(samples, mean, rows, members @ rows / np.maximum(counts, 1)[:, None], counts)


def fit_experts(training: Collection, classes: np.ndarray) -> list[np.ndarray]:
    """For images and then texts: the class prior, a logistic classifier and two discriminants.
    Where the modalities share a space, also the similarity to each class's mean in the other."""
    images, texts = (Centred.of(training.with_captions(name), classes) for name in MODALITIES)
    return [
        _experts(side, other.means if training.aligned else None, classes)
        for side, other in ((images, texts), (texts, images))
    ]


def _experts(side: Centred, other_means: np.ndarray | None, classes: np.ndarray) -> np.ndarray:
    samples, mean, rows, means, counts = side
    prior = np.zeros((len(mean) + 1, len(classes)))
    prior[-1] = np.log(counts + 0.5)
    experts = [prior, fit_logistic(samples.vectors, samples.labels, classes, LOGISTIC_C)]
    columns = np.searchsorted(classes, samples.labels)
    maps = discriminants(rows - means.astype(rows.dtype)[columns], means)
    if other_means is not None:
        maps.append((unit(other_means).T, np.zeros(len(classes))))
    for weights, bias in maps:
        narrow = weights.astype(rows.dtype)
        blocks = row_blocks(len(rows), len(classes))
        spread = np.concatenate(
            [(rows[block] @ narrow + bias).std(axis=1) for block in blocks]
        ).mean()
        expert = np.vstack([weights, bias - mean @ weights])
        experts.append(2 * expert / spread if spread > 1e-9 else 0 * expert)
    return np.array(experts)


def discriminants(residuals: np.ndarray, means: np.ndarray) -> list[tuple[np.ndarray, np.ndarray]]:
    """Fisher's weights and intercepts for each of `RIDGES`, from centred class means."""
    from scipy import linalg

    count, width = residuals.shape
    is_tall = width <= count
    # The covariance, or the Gram matrix if that is smaller (Woodbury's identity).
    products = (residuals.T @ residuals if is_tall else residuals @ residuals.T) / count
    targets = means.T.astype(residuals.dtype)
    maps = []
    for share in RIDGES:
        ridge = share * float(products.trace()) / width or 1.0
        shifted = products.copy()
        shifted.flat[:: len(shifted) + 1] += ridge
        factor = linalg.cho_factor(shifted.T, lower=True, overwrite_a=True, check_finite=False)
        if is_tall:
            weights = linalg.cho_solve(factor, targets).astype(float)
        else:
            shrunk = residuals.T @ linalg.cho_solve(factor, residuals @ targets) / count
            weights = (means.T - shrunk) / ridge
        maps.append((weights, -(means.T * weights).sum(axis=0) / 2))
    return maps
