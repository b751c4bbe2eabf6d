"""Finds doubtful labels, with classifiers that never saw the row they judge."""

import numpy as np

from crossground.retrieval.classifiers.logistic import fit_logistic, posteriors
from crossground.retrieval.collection import Collection, Samples
from crossground.retrieval.matchers.base import unit
from crossground.runtime.progress import progress

FOLDS, MOST_FITTED = 10, 20_000
LOGISTIC_C = 1.0  # a strong penalty, so that the wrong labels among the others are not learned


def label_doubts(
    images: np.ndarray, texts: np.ndarray, labels: np.ndarray, groups: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Returns each row's doubt, 1 - P(its label | its picture and text), and its likeliest label.

    Rows of one group are held out together. The doubt is NaN where no other fold has the label.
    """
    vectors = np.hstack([unit(side - side.mean(axis=0)) for side in (images, texts)])
    samples = Samples(vectors, labels, groups, np.arange(len(labels)))
    doubts, likeliest = np.full(len(labels), np.nan), labels.copy()
    folds = Collection(samples, samples, samples[:0]).folds(FOLDS, 0)
    for fitted_on, held_out in progress(folds, "Checking labels", FOLDS):
        known = fitted_on.images.evenly_spaced(MOST_FITTED)
        if len(classes := np.unique(known.labels)) < 2:
            continue
        judged = held_out.images[np.isin(held_out.images.labels, classes)]
        weights = fit_logistic(known.vectors, known.labels, classes, LOGISTIC_C)
        chances = posteriors(judged.vectors, weights)
        likeliest[judged.ids] = classes[chances.argmax(axis=1)]
        doubts[judged.ids] = 1 - chances[classes == judged.labels[:, None]]
    return doubts, likeliest
