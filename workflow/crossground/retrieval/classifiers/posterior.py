"""Calibrated class probabilities for either modality, learned from all training samples."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from crossground.retrieval.classes import sample_rows
from crossground.retrieval.classifiers.experts import fit_experts
from crossground.retrieval.classifiers.logistic import class_logits, posteriors
from crossground.retrieval.collection import MODALITIES, Collection
from crossground.retrieval.standardising import fit_scales, standardised_collection

FOLDS = 3
MAX_LOGITS = 1_000_000  # of one expert on one fold, when the mix is fitted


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


class Split(NamedTuple):
    """A fold, with the images' and the texts' experts that were fitted without it."""

    fitted_on: Collection
    held_out: Collection
    experts: list[np.ndarray]


def classes_of(training: Collection) -> np.ndarray:
    return np.union1d(training.images.labels, training.texts.labels)


def fit_posterior(training: Collection, seed: int = 0) -> ClassPosterior:
    classes = classes_of(training)
    return mix_experts(classes, fit_experts(training, classes), fit_splits(training, classes, seed))


def worth_standardising(training: Collection, seed: int) -> list[str]:
    """The modalities whose held-out samples' classes are likelier with standardised columns."""
    from scipy.special import log_softmax

    gains = dict.fromkeys(MODALITIES, 0.0)
    for parts in training.sampled(seed).folds(FOLDS, seed):
        if not parts[0].has_two_classes():
            continue
        scales = fit_scales(parts[0], MODALITIES)
        scaled = [standardised_collection(part, scales) for part in parts]
        for sign, (fitted_on, held_out) in ((-1, parts), (1, scaled)):
            posterior = fit_posterior(fitted_on, seed)
            for modality in MODALITIES:
                samples = held_out.samples(modality)
                logs = log_softmax(posterior.logits(samples.vectors, modality), axis=1)
                gains[modality] += sign * logs[samples.labels[:, None] == posterior.classes].sum()
    return [modality for modality, gain in gains.items() if gain > 0]


def fit_splits(training: Collection, classes: np.ndarray, seed: int) -> list[Split]:
    return [
        Split(fitted_on, held_out, fit_experts(fitted_on, classes))
        for fitted_on, held_out in training.sampled(seed).folds(FOLDS, seed)
        if fitted_on.has_two_classes()
    ]


def mix_experts(
    classes: np.ndarray, experts: Sequence[np.ndarray], splits: Sequence[Split]
) -> ClassPosterior:
    """Mixes the experts' logits, with the weights under which held-out samples are likeliest."""
    mixed = []
    for number, modality in enumerate(MODALITIES):
        logits = [np.empty((len(experts[number]), 0, len(classes)))]
        labels = [np.empty(0, int)]
        for fitted_on, held_out, fitted in splits:
            samples, weights = held_out.with_captions(modality), fitted[number]
            rows = np.flatnonzero(np.isin(samples.labels, fitted_on.samples(modality).labels))
            rows = rows[sample_rows(len(rows), MAX_LOGITS // len(classes))]
            logits.append(samples.vectors[rows].astype(float) @ weights[:, :-1] + weights[:, -1:])
            labels.append(np.searchsorted(classes, samples.labels[rows]))
        mix = _likeliest_mix(np.concatenate(logits, axis=1), np.concatenate(labels))
        mixed.append(np.tensordot(mix, experts[number], 1))
    return ClassPosterior(classes, *mixed)


def _likeliest_mix(logits: np.ndarray, true: np.ndarray) -> np.ndarray:
    """The experts' weights that best fit the true classes, from experts x samples x classes."""
    from scipy.optimize import minimize

    start = np.full(len(logits), 0.3)
    if not len(true):  # too few samples to hold any out
        return start
    earned = logits[:, np.arange(len(true)), true].sum(axis=1)
    flat = logits.transpose(0, 2, 1).reshape(len(logits), -1)

    def loss(mix: np.ndarray) -> tuple[float, np.ndarray]:
        mixed = (mix @ flat).reshape(-1, len(true))
        highest = mixed.max(axis=0)
        mixed -= highest
        odds = np.exp(mixed, out=mixed)
        totals = odds.sum(axis=0)
        odds /= totals
        value = (highest + np.log(totals)).sum() - mix @ earned + mix @ mix / 2
        return value, flat @ odds.ravel() - earned + mix

    return minimize(loss, start, jac=True, bounds=[(0, None)] * len(start)).x
