"""Fits the served classifier from as little as one picture of each class.

It mixes up to five experts: the cosine with each class's whitened mean, the class's name, a
logistic regression, the class's share of the pictures, and the same cosine for the pictures'
`middle_vectors`. Held-out pictures set their weights, which calibrates the chances too.
"""

from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from crossground.numerics.cca import sample_spectrum
from crossground.numerics.lengths import unit
from crossground.retrieval.classes import membership, sample_rows
from crossground.retrieval.classifiers.class_model import ClassModel
from crossground.retrieval.classifiers.logistic import fit_logistic

RIDGES = (0.5, 0.1, 4.0)  # times the mean variance; the first is for when nothing can be held out
# So many pictures' worth of the scatter between classes is whitened too: few show no other.
BETWEEN = 0.3
LOGISTIC_C, LEAST_FOR_LOGISTIC = 30.0, 20  # with fewer pictures of a class, it adds only time
# The experts' weights before any picture is held out, and how far those are trusted.
USUAL_MIX = np.array([20.0, 70.0, 0.0, 0.0, 15.0])
MIX_SPREAD = np.array([20.0, 25.0, 0.3, 0.3, 10.0])
# A picture is of no class if it lies further out than nearly all held-out ones. Above a cosine of
# NEAR it never is, since another camera or background moves a picture that far.
STRAY_SHARE, STRAY_DEVIATIONS, NEAR, BOUNDARY_WIDTH = 0.01, 2.5, 0.72, 0.015
MOST_AXES = 1024  # that are whitened, which bounds the file for wide features
MOST_LOGITS = 2_000_000  # of one expert, when the mix is fitted


class Fold(NamedTuple):
    """The rows that are held out, and all the vectors as an encoder gives them that has not been
    tuned on those rows."""

    held_out: np.ndarray
    vectors: np.ndarray


class Fitted(NamedTuple):
    """The model of all rows, and for each fold that of the rows outside it."""

    model: ClassModel
    fold_models: list[ClassModel]


class _Experts(NamedTuple):
    """`cosine` has the first expert alone, and `middle` the last. `linear` has the three between
    them: 3 x (d + 1) x C."""

    cosine: ClassModel
    linear: np.ndarray
    middle: ClassModel | None

    def logits(self, vectors: np.ndarray) -> np.ndarray:
        pooled, middle = _halves(vectors, len(self.cosine.mean))
        logits = [self.cosine.logits(pooled), *(pooled @ self.linear[:, :-1] + self.linear[:, -1:])]
        return np.array([*logits, self.middle.logits(middle) if self.middle else 0 * logits[0]])

    def mixed(self, mix: np.ndarray) -> ClassModel:
        weights, prototypes = np.tensordot(mix[1:-1], self.linear, 1), self.cosine.prototypes
        middle = self.middle and replace(self.middle, prototypes=mix[-1] * self.middle.prototypes)
        return replace(self.cosine, weights=weights, prototypes=mix[0] * prototypes, middle=middle)


def fit_class_model(
    vectors: np.ndarray,
    classes: np.ndarray,
    names: Sequence[str],
    directions: np.ndarray | None,
    folds: Sequence[Fold],
    width: int | None = None,
) -> Fitted:
    """Fits on all rows, with the ridge and the mix under which the held-out ones are likeliest.

    Args:
        vectors: n x d.
        classes: Each row's place in `names`. Every class has a row, also outside each fold.
        directions: C x d: the names as unit vectors, if texts share the pictures' space.
        width: That d, if the vectors have further columns, which hold `middle_vectors`.
    """
    width = width or vectors.shape[1]
    pooled, usual = _halves(vectors, width)[0], USUAL_MIX.copy()

    def experts_of(rows: np.ndarray, labels: np.ndarray) -> list[_Experts]:
        return _experts(*_halves(rows, width), labels, names, directions)

    # Names such as `sku 1042` say nothing, which shows even where no picture can be held out.
    usual[1] *= 0 if directions is None else _worth(pooled @ directions.T, classes)
    usual[1] /= np.sqrt(len(vectors) / len(names))
    ridge, mix, fold_models = 0, usual, list[ClassModel]()
    if folds:
        held = [fold.vectors[fold.held_out] for fold in folds]
        rows = np.concatenate([fold.held_out for fold in folds])
        by_fold = []
        for fold in folds:
            kept = np.setdiff1d(np.arange(len(vectors)), fold.held_out)
            by_fold.append(experts_of(fold.vectors[kept], classes[kept]))
        mixes = [
            _likeliest(of_ridge, held, classes[rows], usual)
            for of_ridge in zip(*by_fold, strict=True)
        ]
        ridge = int(np.argmin([loss for loss, _ in mixes]))
        mix = mixes[ridge][1]
        fold_models = [experts[ridge].mixed(mix) for experts in by_fold]
        pairs = zip(fold_models, held, strict=True)
        nearest = np.concatenate([model.nearest(part) for model, part in pairs])
    else:  # a picture of the same class lies at least as near as the nearest of another
        some = sample_rows(len(vectors), MOST_LOGITS // len(vectors) + 1)
        nearest = np.partition(pooled[some] @ pooled.T, -2, axis=1)[:, -2]
    usual_least = nearest.mean() - STRAY_DEVIATIONS * nearest.std()
    least = min(np.quantile(nearest, STRAY_SHARE), usual_least, NEAR)
    boundary = np.array([least, BOUNDARY_WIDTH])
    model = experts_of(vectors, classes)[ridge].mixed(mix)
    fold_models = [replace(of_fold, boundary=boundary) for of_fold in fold_models]
    return Fitted(replace(model, boundary=boundary), fold_models)


def whitening_models(
    vectors: np.ndarray, classes: np.ndarray, names: Sequence[str], ridges: Sequence[float] = RIDGES
) -> list[ClassModel]:
    """For each ridge, the model whose logits are the cosines with the classes' whitened means."""
    members = membership(classes, np.arange(len(names)))
    means = (members @ vectors / members.sum(axis=1)[:, None]).astype(float)
    mean = means.mean(axis=0)
    within = (vectors - means[classes]) / np.sqrt(len(vectors))
    spectrum = sample_spectrum(
        np.vstack([within, (means - mean) * np.sqrt(BETWEEN / len(vectors))])
    )
    axes, variances = spectrum.axes[:, -MOST_AXES:], spectrum.variances[-MOST_AXES:]
    variance = max(float(np.mean((vectors - mean) ** 2)), 1e-12)
    nothing, models = np.zeros((len(mean) + 1, len(names))), []
    for ridge in ridges:
        shrinkage = 1 - 1 / np.sqrt(1 + variances / (ridge * variance))
        centred = means - mean
        prototypes = unit(centred - (centred @ axes * shrinkage) @ axes.T).T
        whitening = mean, axes.astype(np.float32), shrinkage
        models.append(ClassModel(names, nothing, *whitening, prototypes, unit(means).T, np.ones(2)))
    return models


def _halves(vectors: np.ndarray, width: int) -> tuple[np.ndarray, np.ndarray]:
    """The pooled vectors at unit length, and the `middle_vectors`, which may have no column."""
    return unit(vectors[:, :width]), vectors[:, width:]


def _experts(
    vectors: np.ndarray,
    middle: np.ndarray,
    classes: np.ndarray,
    names: Sequence[str],
    directions: np.ndarray | None,
) -> list[_Experts]:
    """The experts for each of `RIDGES`."""
    models = whitening_models(vectors, classes, names)
    linear = np.zeros((3, *models[0].weights.shape))
    if directions is not None:
        linear[0] = np.vstack([directions.T, -directions @ models[0].mean])
    if len(vectors) >= LEAST_FOR_LOGISTIC * len(names):
        linear[1] = fit_logistic(vectors, classes, np.arange(len(names)), LOGISTIC_C)
    linear[2, -1] = np.log(np.bincount(classes))
    if not middle.size:
        return [_Experts(model, linear, None) for model in models]
    pairs = zip(models, whitening_models(unit(middle), classes, names), strict=True)
    return [_Experts(model, linear, of_middle) for model, of_middle in pairs]


def _worth(cosines: np.ndarray, classes: np.ndarray) -> float:
    """How well the names alone classify, from 0 for chance to 1 for three pictures in four."""
    chance = 1 / cosines.shape[1]
    accuracy = np.mean(cosines.argmax(axis=1) == classes)
    return float(np.clip((accuracy - chance) / (1 - chance) / 0.75, 0, 1))


def _likeliest(
    experts: Sequence[_Experts], held: Sequence[np.ndarray], true: np.ndarray, usual: np.ndarray
) -> tuple[float, np.ndarray]:
    """The loss and the weights of the best mix, from each fold's experts and held-out vectors."""
    from scipy.optimize import minimize
    from scipy.special import log_softmax

    logits = np.concatenate(
        [fold.logits(rows) for fold, rows in zip(experts, held, strict=True)], 1
    )
    rows = sample_rows(len(true), MOST_LOGITS // logits.shape[2])
    logits, cells = logits[:, rows], (np.arange(len(rows)), true[rows])

    def loss(steps: np.ndarray) -> tuple[float, np.ndarray]:
        logs = log_softmax(np.tensordot(usual + MIX_SPREAD * steps, logits, 1), axis=1)
        errors = np.exp(logs)
        errors[cells] -= 1
        gradient = MIX_SPREAD * np.tensordot(logits, errors, 2) + steps
        return steps @ steps / 2 - logs[cells].sum(), gradient

    bounds = [(least, None) for least in -usual / MIX_SPREAD]
    found = minimize(loss, np.zeros(len(usual)), jac=True, bounds=bounds)
    return float(found.fun), usual + MIX_SPREAD * found.x
