"""Ridge canonical correlation analysis, from samples or from covariances."""

from typing import NamedTuple

import numpy as np

RANK_TOLERANCE = 1e-10  # of the largest variance; float32 rounding lies below this
LEAST_FOR_A_PARTIAL_SOLVE = 200  # rows; a smaller matrix is quickly decomposed whole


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
    from scipy import linalg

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
    """The weighted mean, and the rows less it, in float64. A constant becomes exactly zero."""
    shifted = np.subtract(rows, rows[0], dtype=float)
    mean = weights @ shifted
    shifted -= mean
    return rows[0] + mean, shifted


def standardise(rows: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The mean, and rows x whose x'x is the covariance."""
    mean, shifted = centre(rows, np.full(len(rows), 1 / len(rows)))
    shifted /= np.sqrt(len(rows))
    return mean, shifted


def leading_eigenvectors(matrix: np.ndarray, count: int | None) -> tuple[np.ndarray, np.ndarray]:
    """A symmetric matrix's `count` highest eigenvalues (all by default), the highest first."""
    from scipy import linalg

    size = len(matrix)
    if count and _is_partial(size, count):
        wanted = size - count, size - 1
        values, vectors = linalg.eigh(matrix, subset_by_index=wanted, check_finite=False)
        if len(values) == count:  # LAPACK may find fewer where many are equal
            return values[::-1], vectors[:, ::-1]
    values, vectors = linalg.eigh(matrix, driver="evd", check_finite=False)
    return values[::-1][:count], vectors[:, ::-1][:, :count]


def _is_partial(size: int, count: int) -> bool:
    return size >= max(LEAST_FOR_A_PARTIAL_SOLVE, 4 * count)


def solve_cca(
    first: Spectrum, second: Spectrum, cross: np.ndarray, ridge: float, count: int | None = None
) -> Canonical:
    """`cross` is the cross-covariance in the two views' principal axes; `count` cuts the result."""
    from scipy import linalg

    left, right = first.whitening(ridge), second.whitening(ridge)
    whitened = left[:, None] * cross * right
    if count and _is_partial(min(cross.shape), count):
        basis = leading_eigenvectors(whitened @ whitened.T, count)[1]
        u, correlations, vt = linalg.svd(basis.T @ whitened, full_matrices=False)
        u = basis @ u
    else:
        u, correlations, vt = linalg.svd(whitened, full_matrices=False)
    return _canonical(first, second, ridge, u[:, :count], correlations[:count], vt[:count].T)


def solve_factored_cca(
    first: Spectrum, second: Spectrum, factors: list[np.ndarray], ridge: float
) -> Canonical:
    """As `solve_cca`, where the cross-covariance is a'b for two `factors` with few rows."""
    from scipy import linalg

    (left, a), (right, b) = (
        np.linalg.qr((factor * spectrum.whitening(ridge)).T)
        for spectrum, factor in zip((first, second), factors, strict=True)
    )
    u, correlations, vt = linalg.svd(a @ b.T, full_matrices=False)
    return _canonical(first, second, ridge, left @ u, correlations, right @ vt.T)


def _canonical(
    first: Spectrum,
    second: Spectrum,
    ridge: float,
    u: np.ndarray,
    correlations: np.ndarray,
    v: np.ndarray,
) -> Canonical:
    kept = correlations > 1e-7
    return Canonical(
        first.axes @ (first.whitening(ridge)[:, None] * u[:, kept]),
        second.axes @ (second.whitening(ridge)[:, None] * v[:, kept]),
        correlations[kept],
    )
