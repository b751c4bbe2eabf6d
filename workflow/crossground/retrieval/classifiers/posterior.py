"""Calibrated class probabilities for either modality, learned from all training samples."""

from dataclasses import dataclass

import numpy as np
from scipy.optimize import minimize
from scipy.special import logsumexp, softmax

from crossground.retrieval.classifiers.experts import fit_experts
from crossground.retrieval.classifiers.logistic import class_logits, posteriors
from crossground.retrieval.collection import MODALITIES, Collection

FOLDS = 3


@dataclass
class ClassPosterior:
    """A softmax over an affine map for each modality."""

    classes: np.ndarray
    images: np.ndarray
    texts: np.ndarray

    def logits(self, vectors: np.ndarray, modality: str) -> np.ndarray:
        return class_logits(vectors, getattr(self, modality))

    def predict(self, vectors: np.ndarray, modality: str) -> np.ndarray:
        return posteriors(vectors, getattr(self, modality))


def fit_posterior(training: Collection, seed: int = 0) -> ClassPosterior:
    classes = np.union1d(training.images.labels, training.texts.labels)
    return ClassPosterior(classes, *(_fit(training, m, classes, seed) for m in MODALITIES))


def _fit(training: Collection, modality: str, classes: np.ndarray, seed: int) -> np.ndarray:
    """Mixes the experts' logits, with the weights under which held-out samples are likeliest."""
    final = fit_experts(training, modality, classes)
    logits, labels = [np.empty((len(final), 0, len(classes)))], [np.empty(0, int)]
    for fitted_on, held_out in training.folds(FOLDS, seed):
        if not fitted_on.has_two_classes():
            continue
        experts, samples = (
            fit_experts(fitted_on, modality, classes),
            held_out.with_captions(modality),
        )
        samples = samples[np.isin(samples.labels, fitted_on.samples(modality).labels)]
        logits.append(samples.vectors @ experts[:, :-1] + experts[:, -1:])
        labels.append(np.searchsorted(classes, samples.labels))
    stacked, true = np.concatenate(logits, axis=1), np.concatenate(labels)
    earned = stacked[:, np.arange(len(true)), true].sum(axis=1)

    def loss(mix: np.ndarray) -> tuple[float, np.ndarray]:
        mixed = np.tensordot(mix, stacked, 1)
        value = logsumexp(mixed, axis=1).sum() - mix @ earned + mix @ mix / 2
        return value, np.tensordot(stacked, softmax(mixed, axis=1)) - earned + mix

    start = np.full(len(stacked), 0.3)
    if not len(true):  # too few samples to hold any out
        return np.tensordot(start, final, 1)
    mix = minimize(loss, start, jac=True, bounds=[(0, None)] * len(start)).x
    return np.tensordot(mix, final, 1)
