"""Our matcher: the chance that two samples share a class, mixed with the pretrained similarity."""

from typing import Any

import numpy as np

from crossground.retrieval.classifiers.logistic import posteriors
from crossground.retrieval.classifiers.posterior import fit_posterior
from crossground.retrieval.collection import MODALITIES, Collection
from crossground.retrieval.matchers.base import Matcher, unit
from crossground.specs.part_settings import Grid
from crossground.specs.parts import MatcherPart
from crossground.specs.settings import NotNegative, Values, setting


class PosteriorMatcher(Matcher):
    """Scores p(image)^power . p(text)^power + mix * cos(image, text), scaled into [-1, 1].

    The p are calibrated class posteriors, learned from every training caption. The cosine is
    between centred vectors, and counts only where the two modalities share a space.

    Args:
        mix: The cosine's weight.
        power: Below 1, it softens the posteriors.
    """

    def __init__(self, mix: float = 0.3, power: float = 0.75) -> None:
        self.mix, self.power = mix, power

    def _fit(self, training: Collection, shared: dict[Any, Any]) -> None:
        if "posterior" not in shared:
            shared["posterior"] = fit_posterior(training)
        self.image_weights_ = shared["posterior"].images
        self.text_weights_ = shared["posterior"].texts
        self.image_mean_, self.text_mean_ = (
            training.samples(name).vectors.mean(axis=0, dtype=float) for name in MODALITIES
        )
        self.mix_ = np.array(self.mix * training.aligned, float)

    def _embed(self, vectors: np.ndarray, modality: str, direction: str) -> np.ndarray:
        images = modality == "images"
        weights = self.image_weights_ if images else self.text_weights_
        chances = posteriors(vectors, weights) ** self.power
        if not self.mix_:
            return chances
        centred = unit(vectors - (self.image_mean_ if images else self.text_mean_))
        return np.hstack([chances, np.sqrt(self.mix_) * centred]) / np.sqrt(1 + self.mix_)


class PosteriorGrid(Grid):
    mix: Values[NotNegative] = setting("The weight of the pretrained cosine", (0.0, 0.1, 0.3, 1.0))
    power: Values[NotNegative] = setting(
        "The power to which the class probabilities are raised. Below 1, it softens them",
        (0.75, 1.0),
    )


PART = MatcherPart(
    name="posterior",
    code="PosteriorMatcher",
    label="Posterior",
    summary="The chance that the two share a class, mixed with the pretrained similarity.",
    settings=PosteriorGrid,
    needs_classes=True,
    default_for=("comparison", "classes"),
    place=60,
)
