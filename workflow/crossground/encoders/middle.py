"""What an image tower sees at a picture's centre, three quarters of the way through its blocks.

The last blocks keep what a caption would say, and drop the colour and texture that tell look-alike
classes apart. A classifier gets those from this vector, at no further pass of the tower.
"""

import math

import numpy as np

from crossground.numerics.lengths import unit

# Both were chosen on the groceries' training photos, with whole shop visits held out.
DEPTH = 0.75
SPREAD = 3 / 14  # of the Gaussian around the centre, as a share of the picture's side
EPSILON = 1e-5


def blocks_before_middle(blocks: int) -> int:
    return int(DEPTH * blocks)


def centre_weights(tokens: int) -> np.ndarray:
    """Returns a weight for each token of a square grid, row by row."""
    side = math.isqrt(tokens)
    along = np.exp(-(((np.arange(side) - (side - 1) / 2) / (SPREAD * side)) ** 2) / 2)
    return np.outer(along, along).ravel().astype(np.float32)


def middle_vectors(states: np.ndarray) -> np.ndarray:
    """Turns n x T x d states into n x d unit vectors.

    Each token is standardised first, since a few are far longer than the others.
    """
    centred = states - states.mean(axis=2, keepdims=True)
    standardised = centred / np.sqrt(centred.var(axis=2, keepdims=True) + EPSILON)
    return unit(centre_weights(states.shape[1]) @ standardised)
