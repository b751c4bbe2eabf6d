"""Whether a vector is of the same kind as some others."""

from collections.abc import Callable

import numpy as np

from crossground.numerics.lengths import unit

AXES, SHARE, LEAST_DISTANCE, MOST_KNOWN = 5, 0.98, 0.15, 4000
LEAST_SPREAD = 1e-4  # the sum of squares along an axis, below which it is none


def familiar_to(known: np.ndarray) -> Callable[[np.ndarray], np.ndarray]:
    """A function that says of each of some vectors whether it is like the `known` ones.

    It is, if its direction lies as near to their main axes as nearly all of theirs do. Few axes are
    kept, so that new vectors of the same kind pass as often.
    """
    known = known[:: -(-len(known) // MOST_KNOWN)].astype(float)
    mean = unit(known).mean(axis=0)
    axes = _main_axes(unit(known) - mean)

    def distances(vectors: np.ndarray) -> np.ndarray:
        centred = unit(vectors.astype(float)) - mean
        return np.linalg.norm(centred - centred @ axes @ axes.T, axis=-1)

    limit = max(np.quantile(distances(known), SHARE), LEAST_DISTANCE)
    return lambda vectors: distances(vectors) <= limit


def _main_axes(centred: np.ndarray) -> np.ndarray:
    """Features x axes, found through the smaller of the scatter matrix and the Gram matrix."""
    is_tall = len(centred) >= centred.shape[1]
    spreads, vectors = np.linalg.eigh(centred.T @ centred if is_tall else centred @ centred.T)
    main = vectors[:, spreads > LEAST_SPREAD][:, -AXES:]
    return main if is_tall else unit(main.T @ centred).T
