"""Semantic matching (Rasiwasia et al. 2010)."""

from typing import Any, ClassVar

import numpy as np

from crossground.retrieval.classifiers.logistic import fit_logistic, posteriors
from crossground.retrieval.collection import Collection
from crossground.retrieval.matchers.base import Grid, Matcher, unit

INVERSE_PENALTIES = (0.1, 1.0, 10.0, 100.0)


class SM(Matcher):
    """The cosine between class posteriors, from one logistic classifier per modality."""

    grid: ClassVar[Grid] = {"image_c": INVERSE_PENALTIES, "text_c": INVERSE_PENALTIES}

    def __init__(self, image_c: float = 10.0, text_c: float = 10.0) -> None:
        self.image_c, self.text_c = image_c, text_c

    def _fit(self, training: Collection, shared: dict[Any, Any]) -> None:
        classes = np.union1d(training.images.labels, training.texts.labels)
        keys = ("images", self.image_c), ("texts", self.text_c)
        for modality, c in keys:
            if (modality, c) not in shared:
                samples = training.samples(modality)
                shared[modality, c] = fit_logistic(samples.vectors, samples.labels, classes, c)
        self.image_weights_, self.text_weights_ = (shared[key] for key in keys)

    def _embed(self, vectors: np.ndarray, modality: str, direction: str) -> np.ndarray:
        weights = self.image_weights_ if modality == "images" else self.text_weights_
        return unit(posteriors(vectors, weights))


PART = SM
