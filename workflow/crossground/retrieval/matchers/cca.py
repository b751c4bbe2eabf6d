"""Canonical correlation analysis."""

from typing import Any, ClassVar

import numpy as np

from crossground.numerics.cca import Canonical, centre, sample_spectrum, solve_cca
from crossground.retrieval.collection import Collection
from crossground.retrieval.matchers.base import Grid
from crossground.retrieval.matchers.spectral import RIDGES, SpectralMatcher


class CCA(SpectralMatcher):
    """Maximises corr(x'a, y'b) over the training pairs. It uses no labels."""

    grid: ClassVar[Grid] = {"ridge": RIDGES, "components": (6, 10, 20, 40), "power": (1, 2)}
    needs_labels = False

    def _prepare(self, training: Collection) -> tuple[np.ndarray, np.ndarray, Any]:
        images, texts = (samples.vectors.astype(np.float64) for samples in training.pairs())
        weights = np.full(len(images), 1 / len(images))
        (image_mean, x), (text_mean, y) = centre(images, weights), centre(texts, weights)
        x, y = x / np.sqrt(len(x)), y / np.sqrt(len(y))
        first, second = sample_spectrum(x), sample_spectrum(y)
        cross = np.linalg.multi_dot([first.axes.T, x.T, y, second.axes])
        return image_mean, text_mean, (first, second, cross)

    def _solve(self, prepared: Any) -> Canonical:
        first, second, cross = prepared
        return solve_cca(first, second, cross, self.ridge)


PART = CCA
