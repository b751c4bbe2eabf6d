"""A hybrid Gaussian-Laplacian mixture and its Fisher vectors (Klein et al. 2015)."""

from dataclasses import dataclass

import numpy as np

from crossground.runtime.progress import progress

SCALE_FLOOR = 1e-3


@dataclass
class Hglmm:
    """A mixture in which each component is a product of Gaussian or Laplace densities.

    `prior` has one entry per component; the other arrays are components x dimensions.
    """

    prior: np.ndarray
    location: np.ndarray
    scale: np.ndarray
    laplace: np.ndarray

    def log_joint(self, points: np.ndarray) -> np.ndarray:
        """Returns log(prior * density) of each point under each component."""
        columns = []
        for location, scale, laplace in zip(self.location, self.scale, self.laplace, strict=True):
            distance = np.abs(points - location) / scale
            energy = distance @ laplace + 0.5 * distance**2 @ ~laplace
            columns.append(-energy - np.log(scale * np.where(laplace, 2, np.sqrt(2 * np.pi))).sum())
        return np.stack(columns, axis=1) + np.log(self.prior)

    def responsibilities(self, points: np.ndarray) -> np.ndarray:
        from scipy.special import logsumexp

        joint = self.log_joint(points)
        return np.exp(joint - logsumexp(joint, axis=1, keepdims=True))

    def fisher_vector(self, points: np.ndarray, shares: np.ndarray | None = None) -> np.ndarray:
        """Returns the whitened gradient of the log-likelihood in locations, then scales.

        `shares` are the points' responsibilities, if known. No points give zeros.
        """
        if not len(points):
            return np.zeros(2 * self.location.size)
        shares = self.responsibilities(points) if shares is None else shares
        offset = (points[:, None] - self.location) / self.scale
        location = np.where(self.laplace, np.sign(offset), offset)
        scale = np.where(self.laplace, np.abs(offset) - 1, (offset**2 - 1) / np.sqrt(2))
        weights = shares / np.sqrt(len(points) * self.prior)
        return np.concatenate(
            [np.einsum("nk,nkd->kd", weights, g).ravel() for g in (location, scale)]
        )


def fit_hglmm(points: np.ndarray, components: int, seed: int, iterations: int = 10) -> Hglmm:
    """Fits the mixture by EM, from a k-means start."""
    from sklearn.cluster import KMeans

    clusters = KMeans(components, n_init=1, random_state=seed).fit_predict(points)
    order = np.argsort(points.T, axis=1)
    mixture = _maximise(points, order, np.eye(components)[clusters])
    for _ in progress(range(iterations), "HGLMM"):
        mixture = _maximise(points, order, mixture.responsibilities(points))
    return mixture


def _maximise(points: np.ndarray, order: np.ndarray, shares: np.ndarray) -> Hglmm:
    """Fits both families to every component and dimension, and keeps the likelier."""
    shares = shares + 1e-12  # an empty component keeps a defined mean
    dimensions, fits = np.arange(points.shape[1]), []
    for weights in (shares / shares.sum(axis=0)).T:
        mean = weights @ points
        variance = weights @ (points - mean) ** 2
        sigma = np.maximum(np.sqrt(variance), SCALE_FLOOR)
        halfway = (np.cumsum(weights[order], axis=1) < 0.5).sum(axis=1)
        median = points[order[dimensions, halfway], dimensions]
        deviation = weights @ np.abs(points - median)
        spread = np.maximum(deviation, SCALE_FLOOR)
        gaussian_fit = -np.log(sigma * np.sqrt(2 * np.pi)) - variance / (2 * sigma**2)
        laplace = -np.log(2 * spread) - deviation / spread > gaussian_fit
        fits.append((np.where(laplace, median, mean), np.where(laplace, spread, sigma), laplace))
    location, scale, laplace = (np.array(column) for column in zip(*fits, strict=True))
    return Hglmm(shares.sum(axis=0) / shares.sum(), location, scale, laplace)
