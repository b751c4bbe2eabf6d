"""The three-view embedding of Gong et al. 2014."""

from typing import Any, ClassVar

import numpy as np
from scipy import linalg

from crossground.numerics.cca import Canonical, centre, sample_spectrum
from crossground.retrieval.collection import Collection
from crossground.retrieval.matchers.base import Grid
from crossground.retrieval.matchers.spectral import RIDGES, SpectralMatcher


class MVA(SpectralMatcher):
    """Solves S w = lambda D w over the views image, text and one-hot class.

    S is the joint covariance and D its block diagonal, both with the ridge.
    """

    grid: ClassVar[Grid] = {"ridge": RIDGES, "components": (6, 10, 20, 40), "power": (2, 4)}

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


PART = MVA
