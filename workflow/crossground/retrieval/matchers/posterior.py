"""Our matcher: the chance that two samples share a class, mixed with the pretrained similarity."""

from typing import Any, ClassVar

import numpy as np
from scipy.special import softmax

from crossground.retrieval.collection import Collection
from crossground.retrieval.matcher import Grid, Matcher, unit
from crossground.retrieval.posterior import fit_posterior


class PosteriorMatcher(Matcher):
    """Scores p(image) . p(text) + mix * cos(image, text), scaled into [-1, 1].

    The p are calibrated class posteriors, learned from every training caption. The cosine counts
    only where the two modalities share a space.
    """

    grid: ClassVar[Grid] = {"mix": (0.0, 0.1, 0.3, 1.0, 3.0)}

    def __init__(self, mix: float = 0.3) -> None:
        self.mix = mix

    def _fit(self, training: Collection, shared: dict[Any, Any]) -> None:
        if "posterior" not in shared:
            shared["posterior"] = fit_posterior(training)
        self.image_weights_, self.text_weights_ = (
            shared["posterior"].images,
            shared["posterior"].texts,
        )
        self.mix_ = np.array(self.mix * training.aligned, float)

    def _embed(self, vectors: np.ndarray, modality: str, direction: str) -> np.ndarray:
        weights = self.image_weights_ if modality == "images" else self.text_weights_
        chances = softmax(vectors @ weights[:-1] + weights[-1], axis=1)
        if not self.mix_:
            return chances
        return np.hstack([chances, np.sqrt(self.mix_) * unit(vectors)]) / np.sqrt(1 + self.mix_)


PART = PosteriorMatcher
