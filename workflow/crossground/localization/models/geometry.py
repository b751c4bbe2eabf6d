"""Where boxes lie, alone and against each other. Edges are fractions of the image."""

import numpy as np

BOX_FEATURES, PAIR_FEATURES = 11, 12


def box_features(edges: np.ndarray) -> np.ndarray:
    """Returns each box's position, size and shape, roughly centred on zero."""
    low, high = edges[..., :2], edges[..., 2:]
    sides = high - low
    area = sides.prod(axis=-1, keepdims=True)
    shape = np.log(sides[..., :1] / sides[..., 1:]) / 2
    off_centre = np.abs(low + high - 1)[..., :1] - 0.3
    columns = [edges - 0.5, sides - 0.5, area - 0.3, np.sqrt(area) - 0.5, np.log(area) / 4 + 0.5]
    return np.concatenate([*columns, shape, off_centre], axis=-1, dtype=np.float32)


def overlaps(first: np.ndarray, second: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Returns the ioU, and the share of each box that lies in the other.

    The arguments broadcast.
    """
    (a0, a1, a2, a3) = np.moveaxis(first, -1, 0)
    (b0, b1, b2, b3) = np.moveaxis(second, -1, 0)
    width = np.maximum(np.minimum(a2, b2) - np.maximum(a0, b0), 0)
    shared = width * np.maximum(np.minimum(a3, b3) - np.maximum(a1, b1), 0)
    one, other = (a2 - a0) * (a3 - a1), (b2 - b0) * (b3 - b1)
    return shared / (one + other - shared), shared / one, shared / other


def voted(
    edges: np.ndarray, votes: np.ndarray, least: float, peers: np.ndarray | bool = True
) -> np.ndarray:
    """Each box becomes the mean, weighted by `votes`, of its `peers` whose IoU with it is above
    `least`. One box's errors are partly chance, and the mean's are smaller."""
    near = (overlaps(edges[..., :, None, :], edges[..., None, :, :])[0] > least) & peers
    weights = near * votes[..., None, :] + 1e-20 * np.eye(edges.shape[-2])
    return weights @ edges / weights.sum(axis=-1, keepdims=True)


def pair_features(first: np.ndarray, second: np.ndarray) -> np.ndarray:
    """Describes the second box as seen from the first. The arguments broadcast."""
    sides = first[..., 2:] - first[..., :2]
    shift = (second[..., :2] + second[..., 2:] - first[..., :2] - first[..., 2:]) / (2 * sides)
    ratio = np.log((second[..., 2:] - second[..., :2]) / sides) / 2
    iou, inside_second, inside_first = overlaps(first, second)
    edges = np.tanh((second - first)[..., 1::2] / sides[..., 1:])
    shares = np.stack([iou, inside_second, inside_first, inside_first > 0], axis=-1) - 0.5
    columns = [shares, np.tanh(shift), np.tanh(np.abs(shift)), ratio, edges]
    return np.concatenate(columns, axis=-1, dtype=np.float32)
