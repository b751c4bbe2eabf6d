"""Many logistic regressions on one variable each, fitted at once by Newton's method."""

import numpy as np

CACHED_CELLS = 20_000  # Newton's arrays stay in the processor's cache


def fit_weighted(values: np.ndarray, weights: np.ndarray, c: float) -> np.ndarray:
    """One (intercept, slope) for each row, minimising slope^2 / 2 + c * weighted log loss.

    A sample's weight is above 0 if it is a positive, below 0 if a negative, and 0 for padding.
    """
    step = max(1, CACHED_CELLS // values.shape[1])
    blocks = [slice(start, start + step) for start in range(0, len(values), step)]
    return np.vstack([_newton(values[rows], weights[rows], c) for rows in blocks])


def _newton(values: np.ndarray, signed: np.ndarray, c: float) -> np.ndarray:
    weights = np.abs(signed)
    total, balance = weights.sum(axis=1), signed.sum(axis=1)
    centre = np.vecdot(values, weights) / total
    x = (values - centre[:, None]) * (signed != 0)
    first = weights * x
    second = first * x
    target, reach = np.vecdot(signed, x), np.abs(x).max(axis=1)
    intercept, slope = np.log((total + balance) / (total - balance)), np.zeros(len(x))
    for _ in range(200):
        # With t = tanh(logit / 2), the probability is (1 + t) / 2 and its slope (1 - t^2) / 4.
        t = x * (slope / 2)[:, None]
        t += (intercept / 2)[:, None]
        np.tanh(t, out=t)
        g0 = (np.vecdot(t, weights) - balance) / 2
        g1 = (np.vecdot(t, first) - target) / 2 + slope / c
        np.subtract(1, np.square(t, out=t), out=t)
        h00 = np.vecdot(t, weights) / 4 + 1e-12
        h01 = np.vecdot(t, first) / 4
        h11 = np.vecdot(t, second) / 4 + 1 / c
        determinant = h00 * h11 - h01**2
        d0, d1 = (h11 * g0 - h01 * g1) / determinant, (h00 * g1 - h01 * g0) / determinant
        change = np.abs(d0) + np.abs(d1) * reach  # the most that any logit moves
        damping = np.minimum(1, (8 + np.abs(slope) * reach) / np.maximum(change, 1e-300))
        intercept, slope = intercept - damping * d0, slope - damping * d1
        if change.max() < 1e-4:  # the next step would be about its square
            break
    return np.stack([intercept - slope * centre, slope], axis=1)
