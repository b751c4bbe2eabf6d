"""Linear classifiers to be mixed. Each is an array (features + 1) x classes, its intercept last."""

import numpy as np

from crossground.numerics.cca import sample_spectrum
from crossground.retrieval.classifiers.logistic import fit_logistic
from crossground.retrieval.collection import MODALITIES, Collection, Samples
from crossground.retrieval.matchers.base import unit

LOGISTIC_C = 30.0
RIDGES = (1.0, 5.0)  # times the mean variance within classes


def fit_experts(training: Collection, modality: str, classes: np.ndarray) -> np.ndarray:
    """The class prior, a logistic classifier and two discriminants. Where the modalities share a
    space, also the similarity to each class's mean in the other one."""
    samples = training.with_captions(modality)
    mean, means, counts = _class_means(samples, classes)
    prior = np.zeros((len(mean) + 1, len(classes)))
    prior[-1] = np.log(counts + 0.5)
    residuals = samples.vectors - mean - means[np.searchsorted(classes, samples.labels)]
    maps = discriminants(residuals, means)
    if training.aligned:
        other = training.with_captions(MODALITIES[1 - MODALITIES.index(modality)])
        maps.append((unit(_class_means(other, classes)[1]).T, np.zeros(len(classes))))
    experts = [prior, fit_logistic(samples.vectors, samples.labels, classes, LOGISTIC_C)]
    for weights, bias in maps:
        expert = np.vstack([weights, bias - mean @ weights])
        spread = (samples.vectors @ weights + expert[-1]).std(axis=1).mean()
        experts.append(2 * expert / spread if spread > 1e-9 else 0 * expert)
    return np.array(experts)


def discriminants(residuals: np.ndarray, means: np.ndarray) -> list[tuple[np.ndarray, np.ndarray]]:
    """Fisher's weights and intercepts for each of `RIDGES`, from centred class means."""
    axes, variances = sample_spectrum(residuals / np.sqrt(len(residuals)))
    maps = []
    for share in RIDGES:
        ridge = share * variances.sum() / residuals.shape[1] or 1.0
        shrunk = axes @ ((variances / (variances + ridge))[:, None] * (axes.T @ means.T))
        weights = (means.T - shrunk) / ridge
        maps.append((weights, -(means.T * weights).sum(axis=0) / 2))
    return maps


def _class_means(
    samples: Samples, classes: np.ndarray
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The overall mean, each class's mean less that, and each class's size."""
    members, mean = samples.labels == classes[:, None], samples.vectors.mean(axis=0, dtype=float)
    counts = members.sum(axis=1)
    return mean, members @ (samples.vectors - mean) / np.maximum(counts, 1)[:, None], counts
