"""Calibrated class probabilities for either modality, learned from all training samples."""

from dataclasses import dataclass

import numpy as np
from scipy.optimize import minimize
from scipy.special import log_softmax, softmax

from crossground.retrieval.collection import MODALITIES, Collection
from crossground.retrieval.logistic import fit_logistic

STRENGTHS = (1.0, 30.0)
FOLDS = 3


@dataclass
class ClassPosterior:
    """A softmax over an affine map for each modality."""

    classes: np.ndarray
    images: np.ndarray
    texts: np.ndarray

    def logits(self, vectors: np.ndarray, modality: str) -> np.ndarray:
        weights = self.images if modality == "images" else self.texts
        return vectors @ weights[:-1] + weights[-1]

    def predict(self, vectors: np.ndarray, modality: str) -> np.ndarray:
        return softmax(self.logits(vectors, modality), axis=1)


def fit_posterior(training: Collection, seed: int = 0) -> ClassPosterior:
    classes = np.union1d(training.images.labels, training.texts.labels)
    return ClassPosterior(classes, *(_fit(training, m, classes, seed) for m in MODALITIES))


def _experts(training: Collection, modality: str, classes: np.ndarray) -> np.ndarray:
    side = training.everything(modality)
    return np.array([fit_logistic(side.vectors, side.labels, classes, c) for c in STRENGTHS])


def _fit(training: Collection, modality: str, classes: np.ndarray, seed: int) -> np.ndarray:
    logits, labels = [], []
    for fitted_on, held_out in training.folds(FOLDS, seed):
        experts, side = _experts(fitted_on, modality, classes), held_out.everything(modality)
        logits.append(side.vectors @ experts[:, :-1] + experts[:, -1:])
        labels.append(np.searchsorted(classes, side.labels))
    stacked, true = np.concatenate(logits, axis=1), np.concatenate(labels)

    def loss(mix: np.ndarray) -> float:
        chances = log_softmax(np.tensordot(mix, stacked, 1), axis=1)
        return -chances[np.arange(len(true)), true].sum() + mix @ mix / 2

    mix = minimize(loss, np.full(len(stacked), 0.5), bounds=[(0, None)] * len(stacked)).x
    return np.tensordot(mix, _experts(training, modality, classes), 1)
