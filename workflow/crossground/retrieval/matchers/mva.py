"""The three-view embedding of Gong et al. 2014."""

from typing import Any

import numpy as np
from scipy import linalg

from crossground.numerics.cca import Canonical, centre, sample_spectrum
from crossground.retrieval.collection import Collection
from crossground.retrieval.matchers.spectral import SpectralMatcher
from crossground.retrieval.matchers.spectral_grid import POWER, SpectralGrid
from crossground.specs.parts import MatcherPart
from crossground.specs.settings import (
    NotNegative,
    Values,
    setting,
)


class MVA(SpectralMatcher):
    """Solves S w = lambda D w over the views image, text and one-hot class.

    S is the joint covariance and D its block diagonal, both with the ridge.

    Args:
        ridge: Times a covariance's largest eigenvalue, it is added to the diagonal.
        components: How many directions to keep; all by default.
        power: Each direction is scaled by its eigenvalue to this power.
    """

    def __init__(self, ridge: float = 1e-2, components: int | None = None, power: float = 4.0):
        super().__init__(ridge, components, power)

    def _prepare(self, training: Collection) -> tuple[np.ndarray, np.ndarray, Any]:
        images, texts = training.pairs()
        views = images.vectors, texts.vectors, images.labels[:, None] == np.unique(images.labels)
        weights = np.full(len(images), 1 / len(images))
        means, spectra, scores = [], [], []
        for view in views:
            mean, rows = centre(view.astype(np.float64), weights)
            rows /= np.sqrt(len(rows))
            means.append(mean)
            spectra.append(sample_spectrum(rows))
            scores.append(rows @ spectra[-1].axes)
        joint = np.hstack(scores)
        return means[0], means[1], (spectra, joint.T @ joint)

    def _solve(self, prepared: Any) -> Canonical:
        spectra, covariance = prepared
        scale = np.concatenate([spectrum.whitening(self.ridge) for spectrum in spectra])
        whitened = covariance * scale * scale[:, None]  # now D is the identity
        np.fill_diagonal(whitened, 1)
        values, vectors = linalg.eigh(whitened, driver="evd")
        # At lambda = 1 and below, the views do not agree.
        kept = np.flatnonzero(values > 1 + 1e-7)[::-1]
        ends = np.cumsum([len(spectrum.variances) for spectrum in spectra])
        image, text, _ = np.split(scale[:, None] * vectors[:, kept], ends[:2])
        return Canonical(spectra[0].axes @ image, spectra[1].axes @ text, values[kept])


class MvaGrid(SpectralGrid):
    power: Values[NotNegative] = setting(POWER, (2, 4))


PART = MatcherPart(
    name="mva",
    code="MVA",
    label="MVA",
    summary="Linear maps into a shared space, learned from pairs and from classes.",
    settings=MvaGrid,
    needs_classes=True,
    place=40,
)
