"""What CCA, C3A and MVA share: a linear map per modality, then the cosine."""

from collections import defaultdict
from collections.abc import Callable, Sequence
from typing import Any, Self

import numpy as np

from crossground.errors import InputError
from crossground.numerics.cca import Canonical
from crossground.retrieval.collection import DIRECTIONS, Collection
from crossground.retrieval.matchers.base import Matcher, T, unit

LEADING = 40  # directions found at once, so that one solve serves the default grid


class SpectralMatcher(Matcher):
    """Keeps the first `components` directions (all by default), each times its strength^power.

    `ridge` times a covariance's largest eigenvalue is added to its diagonal.
    """

    def __init__(self, ridge: float = 1e-2, components: int | None = None, power: float = 1.0):
        self.ridge, self.components, self.power = ridge, components, power

    def _prepare(self, training: Collection) -> tuple[np.ndarray, np.ndarray, Any]:
        """The two means, and whatever `_solve` needs that does not depend on the ridge."""
        raise NotImplementedError

    def _solve(self, prepared: Any, count: int | None) -> Canonical:
        """At least the first `count` directions that exist; with None, all of them."""
        raise NotImplementedError

    def _fit(self, training: Collection, shared: dict[Any, Any]) -> None:
        if self.ridge < 0 or (self.components is not None and self.components < 1):
            raise InputError("ridge must not be negative, and components must be at least 1")
        if "prepared" not in shared:
            shared["prepared"] = self._prepare(training)
        self.image_mean_, self.text_mean_, prepared = shared["prepared"]
        count = self.components and max(self.components, LEADING)
        if (self.ridge, count) not in shared:
            shared[self.ridge, count] = self._solve(prepared, count)
        images, texts, strengths = shared[self.ridge, count]
        self.correlations_ = strengths[: self.components]
        scale = self.correlations_**self.power
        self.image_weights_ = images[:, : self.components] * scale
        self.text_weights_ = texts[:, : self.components] * scale

    def _embed(self, vectors: np.ndarray, modality: str, direction: str) -> np.ndarray:
        return unit(self._project(vectors, modality))

    def _project(self, vectors: np.ndarray, modality: str) -> np.ndarray:
        if modality == "images":
            return (vectors - self.image_mean_) @ self.image_weights_
        return (vectors - self.text_mean_) @ self.text_weights_

    @classmethod
    def judge_sweep(
        cls,
        swept: Sequence[Self],
        queries: np.ndarray,
        gallery: np.ndarray,
        direction: str,
        judge: Callable[[np.ndarray], T],
    ) -> list[T]:
        """The matchers of one ridge only cut and rescale the widest one's projections."""
        by_ridge: dict[float, dict[tuple[int, float], Self]] = defaultdict(dict)
        judged = {}
        keys = [(matcher.ridge, len(matcher.correlations_), matcher.power) for matcher in swept]
        for (ridge, count, power), matcher in zip(keys, swept, strict=True):
            by_ridge[ridge][count, power] = matcher
        for ridge, matchers in by_ridge.items():
            widest = matchers[max(matchers, key=lambda key: (key[0], -key[1]))]
            projected = list(map(widest._project, (queries, gallery), DIRECTIONS[direction]))
            for (count, power), matcher in matchers.items():
                scale = matcher.correlations_ ** (power - widest.power)
                asked, searched = (unit(rows[:, :count] * scale) for rows in projected)
                judged[ridge, count, power] = judge(matcher.compare(asked, searched))
        return [judged[key] for key in keys]
