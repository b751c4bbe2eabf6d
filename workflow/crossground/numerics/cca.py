"""Ridge canonical correlation analysis, from samples or from covariances."""

from typing import NamedTuple

import numpy as np
from scipy import linalg

RANK_TOLERANCE = 1e-10  # of the largest variance; float32 rounding lies below this


class Spectrum(NamedTuple):
    """The principal axes (columns) along which data varies, and the variance along each."""

    axes: np.ndarray
    variances: np.ndarray

    def whitening(self, ridge: float) -> np.ndarray:
        """Each axis's scale, once `ridge` times the largest variance is added to all."""
        return (self.variances + ridge * self.variances.max(initial=0)) ** -0.5


class Canonical(NamedTuple):
    """Projections (features x components) for the two views, strongest correlation first."""

    first: np.ndarray
    second: np.ndarray
    correlations: np.ndarray


def covariance_spectrum(covariance: np.ndarray, tolerance: float = RANK_TOLERANCE) -> Spectrum:
    variances, axes = linalg.eigh(covariance, driver="evd", check_finite=False)
    kept = variances > tolerance * max(variances[-1], 1e-200)
    return Spectrum(axes[:, kept], variances[kept])


def sample_spectrum(rows: np.ndarray) -> Spectrum:
    """The spectrum of `rows.T @ rows`, through the smaller of that and the Gram matrix."""
    if rows.shape[1] <= len(rows):
        return covariance_spectrum(rows.T @ rows)
    gram = covariance_spectrum(rows @ rows.T)
    return Spectrum(rows.T @ (gram.axes / np.sqrt(gram.variances)), gram.variances)


def centre(rows: np.ndarray, weights: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The weighted mean, and the rows less it. A constant feature becomes exactly zero."""
    shifted = rows - rows[0]
    mean = weights @ shifted
    shifted -= mean
    return rows[0] + mean, shifted


def solve_cca(first: Spectrum, second: Spectrum, cross: np.ndarray, ridge: float) -> Canonical:
    """`cross` is the cross-covariance in the two views' principal axes."""
    left, right = first.whitening(ridge), second.whitening(ridge)
    u, correlations, vt = linalg.svd(left[:, None] * cross * right, full_matrices=False)
    kept = correlations > 1e-7
    return Canonical(
        first.axes @ (left[:, None] * u[:, kept]),
        second.axes @ (right[:, None] * vt[kept].T),
        correlations[kept],
    )
