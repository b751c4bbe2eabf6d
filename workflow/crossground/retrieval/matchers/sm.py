"""Semantic matching (Rasiwasia et al. 2010)."""

from typing import Any

import numpy as np

from crossground.retrieval.classifiers.logistic import fit_logistic, posteriors
from crossground.retrieval.collection import Collection
from crossground.retrieval.matchers.base import Matcher, unit
from crossground.specs.part_settings import Grid
from crossground.specs.parts import MatcherPart
from crossground.specs.settings import Positive, Values, setting

INVERSE_PENALTIES = (0.1, 1.0, 10.0, 100.0)


class SM(Matcher):
    """Scores cos(p(class | image), p(class | text)), with a logistic classifier for each.

    Args:
        image_c, text_c: The inverse of each classifier's L2 penalty, on centred vectors of unit
            mean square length.
    """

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


class SmGrid(Grid):
    image_c: Values[Positive] = setting("The image classifier's inverse penalty", INVERSE_PENALTIES)
    text_c: Values[Positive] = setting("The text classifier's inverse penalty", INVERSE_PENALTIES)


PART = MatcherPart(
    name="sm",
    code="SM",
    label="SM",
    summary="Semantic matching: compares the class probabilities of the image and of the text.",
    settings=SmGrid,
    needs_classes=True,
    default_for=("comparison",),
    place=20,
)
