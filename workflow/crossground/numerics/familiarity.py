"""Whether a vector is of the same kind as some others."""

from collections.abc import Callable

import numpy as np

AXES, SHARE, LEAST_DISTANCE, MOST_KNOWN = 5, 0.98, 0.15, 4000


def familiar_to(known: np.ndarray) -> Callable[[np.ndarray], bool]:
    """A unit vector is familiar if it lies as near to the main axes of the `known` ones as nearly
    all of those do. Few axes are kept, so that new vectors of the same kind pass as often."""
    known = known[:: -(-len(known) // MOST_KNOWN)]
    mean = known.mean(axis=0)
    variances, axes = np.linalg.eigh((known - mean).T @ (known - mean))
    main = axes[:, variances > 1e-4][:, -AXES:]

    def distances(rows: np.ndarray) -> np.ndarray:
        return np.linalg.norm(rows - mean - (rows - mean) @ main @ main.T, axis=1)

    limit = max(np.quantile(distances(known), SHARE), LEAST_DISTANCE)
    return lambda vector: bool(distances(vector[None])[0] <= limit)
