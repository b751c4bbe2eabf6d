"""How likely each class is for a query, from the query itself and from a labelled gallery."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from itertools import product
from pathlib import Path

import numpy as np

from crossground.retrieval.classifiers.experts import fit_experts
from crossground.retrieval.classifiers.posterior import (
    ClassPosterior,
    Split,
    classes_of,
    fit_splits,
    mix_experts,
    worth_standardising,
)
from crossground.retrieval.collection import DIRECTIONS, Collection
from crossground.retrieval.evaluation.metrics import class_average_precision
from crossground.retrieval.matchers.base import PROBED_ROWS, unit
from crossground.retrieval.standardising import (
    fit_scales,
    standardised_collection,
    weights_before_scaling,
)
from crossground.store.arrays import read_arrays, write_arrays
from crossground.store.round_trip import require_same_answers

WEIGHTS = (0.0, 0.5, 1.0, 2.0, 4.0, 8.0, 16.0)
SHARPNESS = (1.0, 4.0, 16.0)
MAX_QUERIES = 500  # of each held-out fold


def gallery_evidence(
    cosines: np.ndarray,
    columns: np.ndarray,
    classes: int,
    sharpness: float,
    present: np.ndarray | None = None,
) -> np.ndarray:
    """A soft maximum, over each class's gallery items, of the query's standardised cosines.

    `present` (queries x gallery) marks the items that count, if not all do.
    """
    order = np.argsort(columns, kind="stable")
    used, starts, sizes = np.unique(columns[order], return_index=True, return_counts=True)
    scaled = cosines.take(order, axis=1).astype(float, copy=False)
    absent = np.zeros(scaled.shape, bool) if present is None else ~present.take(order, axis=1)
    counts = sizes - np.add.reduceat(absent, starts, axis=1, dtype=np.int32)
    total = np.maximum(counts.sum(axis=1, keepdims=True), 1)
    scaled[absent] = 0
    scaled -= scaled.sum(axis=1, keepdims=True) / total
    scaled[absent] = 0
    scaled *= sharpness / np.sqrt(np.vecdot(scaled, scaled)[:, None] / total).clip(min=1e-12)
    scaled[absent] = -np.inf
    highest = np.where(counts, np.maximum.reduceat(scaled, starts, axis=1), 0)
    scaled -= np.repeat(highest, sizes, axis=1)
    sums = np.add.reduceat(np.exp(scaled, out=scaled), starts, axis=1)
    evidence = np.zeros((len(cosines), classes))
    evidence[:, used] = highest + np.log(np.where(counts, sums, 1) / np.maximum(counts, 1))
    return evidence / sharpness


def _posterior_without(split: Split, classes: np.ndarray, seed: int) -> ClassPosterior:
    """As `fit_posterior` of what the split was fitted on, but with the experts that it has."""
    seen = classes_of(split.fitted_on)
    experts = split.experts if len(seen) == len(classes) else fit_experts(split.fitted_on, seen)
    return mix_experts(seen, experts, fit_splits(split.fitted_on, seen, seed))


def _held_out_maps(posterior: ClassPosterior, held_out: Collection, direction: str) -> list[float]:
    """The mAP of ranking by class, for each weight and sharpness."""
    from scipy.special import log_softmax

    queries, items = (held_out.samples(modality) for modality in DIRECTIONS[direction])
    queries = queries.evenly_spaced(MAX_QUERIES)
    items = items[np.isin(items.labels, posterior.classes)]
    classes, columns = posterior.classes, np.searchsorted(posterior.classes, items.labels)
    alone = log_softmax(posterior.logits(queries.vectors, DIRECTIONS[direction][0]), axis=1)
    cosines = unit(queries.vectors) @ unit(items.vectors).T
    evidence = {
        value: gallery_evidence(cosines, columns, len(classes), value) for value in SHARPNESS
    }
    relevant = queries.labels[:, None] == classes
    sizes = np.bincount(columns, minlength=len(classes))
    return [
        class_average_precision(alone + weight * evidence[sharpness], relevant, sizes).mean()
        for weight, sharpness in product(WEIGHTS, SHARPNESS)
    ]


@dataclass
class ClassEvidence:
    """A class's score is the query's log posterior plus a weight times its `gallery_evidence`.

    The evidence needs a pretrained similarity. Without one the weight is 0, and the classes are
    ordered as the label control orders them.
    """

    posterior: ClassPosterior
    settings: dict[str, tuple[float, float]]  # weight and sharpness, by direction

    @classmethod
    def fit(cls, training: Collection, seed: int, may_standardise: bool = False) -> "ClassEvidence":
        """The settings are those with the best mAP when held-out training folds are the gallery.

        `may_standardise` lets those folds choose to standardise modalities that share no space.
        """
        scales = fit_scales(
            training, worth_standardising(training, seed) if may_standardise else ()
        )
        training = standardised_collection(training, scales)
        settings = dict.fromkeys(DIRECTIONS, (0.0, 1.0))
        classes = classes_of(training)
        experts, splits = fit_experts(training, classes), fit_splits(training, classes, seed)
        if training.aligned and splits:
            folds = [(_posterior_without(split, classes, seed), split.held_out) for split in splits]
            for direction in DIRECTIONS:
                maps = np.sum([_held_out_maps(*fold, direction) for fold in folds], axis=0)
                settings[direction] = list(product(WEIGHTS, SHARPNESS))[maps.argmax()]
        posterior = mix_experts(classes, experts, splits)
        for name, scale in scales.items():
            setattr(posterior, name, weights_before_scaling(getattr(posterior, name), scale))
        return cls(posterior, settings)

    def scorer(
        self, gallery: np.ndarray, columns: np.ndarray, direction: str
    ) -> Callable[..., np.ndarray]:
        """A function from query vectors to their class scores against this gallery."""
        from scipy.special import log_softmax

        weight, sharpness = self.settings[direction]
        items = unit(gallery) if weight else gallery

        def class_scores(queries: np.ndarray, present: np.ndarray | None = None) -> np.ndarray:
            scores = log_softmax(self.posterior.logits(queries, DIRECTIONS[direction][0]), axis=1)
            if weight:
                scores += weight * gallery_evidence(
                    unit(queries) @ items.T, columns, scores.shape[1], sharpness, present
                )
            return scores

        return class_scores

    def save(self, path: str | Path) -> None:
        weights = {"images": self.posterior.images, "texts": self.posterior.texts}
        write_arrays(path, weights, classes=self.posterior.classes.tolist(), settings=self.settings)

    def check_saved(self, path: str | Path, training: Collection) -> None:
        """Fails unless the file's classifiers score some training rows as these do."""

        def scores(evidence: ClassEvidence) -> Iterator[np.ndarray]:
            for direction, names in DIRECTIONS.items():
                queries, items = (training.samples(n).evenly_spaced(PROBED_ROWS) for n in names)
                columns = np.searchsorted(evidence.posterior.classes, items.labels)
                yield evidence.scorer(items.vectors, columns, direction)(queries.vectors)

        require_same_answers(
            "The class posterior",
            lambda: scores(self),
            lambda: scores(self.load(path)),
            "Please report this.",
        )

    @classmethod
    def load(cls, path: str | Path) -> "ClassEvidence":
        weights, notes = read_arrays(path)
        return cls(ClassPosterior(np.array(notes["classes"]), **weights), notes["settings"])
