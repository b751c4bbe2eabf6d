"""How likely each class is for a query, from the query itself and from a labelled gallery."""

from collections.abc import Callable
from dataclasses import dataclass
from itertools import product
from pathlib import Path

import numpy as np
from scipy.special import log_softmax, logsumexp

from crossground.retrieval.classifiers.posterior import FOLDS, ClassPosterior, fit_posterior
from crossground.retrieval.collection import DIRECTIONS, Collection
from crossground.retrieval.evaluation.metrics import average_precision
from crossground.retrieval.matchers.base import unit
from crossground.store.arrays import read_arrays, write_arrays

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
    present = np.ones(cosines.shape, bool) if present is None else present
    centred = cosines - cosines.mean(axis=1, keepdims=True, where=present)
    spread = np.maximum(centred.std(axis=1, keepdims=True, where=present), 1e-12)
    scaled, evidence = (
        np.where(present, sharpness * centred / spread, -np.inf),
        np.zeros((len(cosines), classes)),
    )
    for column in np.unique(columns):
        counts = present[:, columns == column].sum(axis=1)
        own = logsumexp(scaled[:, columns == column], axis=1) - np.log(np.maximum(counts, 1))
        evidence[:, column] = np.where(counts, own, 0)
    return evidence / sharpness


@dataclass
class ClassEvidence:
    """A class's score is the query's log posterior plus a weight times its `gallery_evidence`.

    The evidence needs a pretrained similarity. Without one the weight is 0, and the classes are
    ordered as the label control orders them.
    """

    posterior: ClassPosterior
    settings: dict[str, tuple[float, float]]  # weight and sharpness, by direction

    @classmethod
    def fit(cls, training: Collection, seed: int) -> "ClassEvidence":
        """The settings are those with the best mAP when held-out training folds are the gallery."""
        settings = dict.fromkeys(DIRECTIONS, (0.0, 1.0))
        if training.aligned:
            folds = [
                (fit_posterior(own, seed), held)
                for own, held in training.folds(FOLDS, seed)
                if own.has_two_classes()
            ]
            for direction in DIRECTIONS:
                settings[direction] = max(
                    product(WEIGHTS, SHARPNESS),
                    key=lambda point, way=direction: sum(  # type: ignore[misc]
                        cls(posterior, {way: point}).held_out_map(held, way)
                        for posterior, held in folds
                    ),
                )
        return cls(fit_posterior(training, seed), settings)

    def scorer(
        self, gallery: np.ndarray, columns: np.ndarray, direction: str
    ) -> Callable[..., np.ndarray]:
        """A function from query vectors to their class scores against this gallery."""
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

    def held_out_map(self, held_out: Collection, direction: str) -> float:
        queries, items = (held_out.samples(modality) for modality in DIRECTIONS[direction])
        queries = queries.evenly_spaced(MAX_QUERIES)
        items = items[np.isin(items.labels, self.posterior.classes)]
        columns = np.searchsorted(self.posterior.classes, items.labels)
        scores = self.scorer(items.vectors, columns, direction)(queries.vectors)[:, columns]
        return float(np.nan_to_num(average_precision(scores, queries.labels, items.labels)).mean())

    def save(self, path: str | Path) -> None:
        weights = {"images": self.posterior.images, "texts": self.posterior.texts}
        write_arrays(path, weights, classes=self.posterior.classes.tolist(), settings=self.settings)

    @classmethod
    def load(cls, path: str | Path) -> "ClassEvidence":
        weights, notes = read_arrays(path)
        return cls(ClassPosterior(np.array(notes["classes"]), **weights), notes["settings"])
