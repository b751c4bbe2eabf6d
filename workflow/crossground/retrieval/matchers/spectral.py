"""What CCA, C3A and MVA share: a linear map per modality, then the cosine."""

from typing import Any

import numpy as np

from crossground.errors import InputError
from crossground.numerics.cca import Canonical
from crossground.retrieval.collection import Collection
from crossground.retrieval.matchers.base import Matcher, unit


class SpectralMatcher(Matcher):
    """Keeps the first `components` directions (all by default), each times its strength^power.

    `ridge` times a covariance's largest eigenvalue is added to its diagonal.
    """

    def __init__(self, ridge: float = 1e-2, components: int | None = None, power: float = 1.0):
        self.ridge, self.components, self.power = ridge, components, power

    def _prepare(self, training: Collection) -> tuple[np.ndarray, np.ndarray, Any]:
        """The two means, and whatever `_solve` needs that does not depend on the ridge."""
        raise NotImplementedError

    def _solve(self, prepared: Any) -> Canonical:
        raise NotImplementedError

    def _fit(self, training: Collection, shared: dict[Any, Any]) -> None:
        if self.ridge < 0 or (self.components is not None and self.components < 1):
            raise InputError("ridge must not be negative, and components must be at least 1")
        if "prepared" not in shared:
            shared["prepared"] = self._prepare(training)
        self.image_mean_, self.text_mean_, prepared = shared["prepared"]
        if self.ridge not in shared:
            shared[self.ridge] = self._solve(prepared)
        images, texts, strengths = shared[self.ridge]
        self.correlations_ = strengths[: self.components]
        scale = self.correlations_**self.power
        self.image_weights_ = images[:, : self.components] * scale
        self.text_weights_ = texts[:, : self.components] * scale

    def _embed(self, vectors: np.ndarray, modality: str, direction: str) -> np.ndarray:
        if modality == "images":
            return unit((vectors - self.image_mean_) @ self.image_weights_)
        return unit((vectors - self.text_mean_) @ self.text_weights_)
