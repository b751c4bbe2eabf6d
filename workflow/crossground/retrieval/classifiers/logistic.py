"""A multinomial logistic classifier that is stored as one array."""

import numpy as np
from scipy.special import softmax
from sklearn.linear_model import LogisticRegression

from crossground.errors import InputError


def fit_logistic(
    vectors: np.ndarray, labels: np.ndarray, classes: np.ndarray, c: float
) -> np.ndarray:
    """Weights (features + 1) x classes, whose last row is the intercept.

    The vectors are centred and scaled to unit mean square length first, so that `c` means the
    same for any features.
    """
    if len(np.unique(labels)) < 2:
        raise InputError("a classifier needs training samples of two classes")
    vectors = vectors.astype(np.float64)
    mean, spread = vectors.mean(axis=0), np.sqrt(vectors.var(axis=0).sum())
    spread = spread if spread > 1e-12 else 1.0
    model = LogisticRegression(C=c, max_iter=2000).fit((vectors - mean) / spread, labels)
    learned = np.vstack([model.coef_.T / spread, model.intercept_ - model.coef_ @ mean / spread])
    if learned.shape[1] == 1:
        learned = np.hstack([-learned, learned]) / 2
    weights = np.zeros((len(learned), len(classes)))
    weights[-1] = -1e3  # for a class that the training samples lack
    weights[:, np.searchsorted(classes, model.classes_)] = learned
    return weights


def class_logits(vectors: np.ndarray, weights: np.ndarray) -> np.ndarray:
    return vectors @ weights[:-1] + weights[-1]


def posteriors(vectors: np.ndarray, weights: np.ndarray) -> np.ndarray:
    return softmax(class_logits(vectors, weights), axis=1)
