"""A multinomial logistic classifier that is stored as one array."""

import numpy as np

from crossground.errors import InputError

# scikit-learn's, whose objective and steps these are.
STOPPING = {"maxiter": 2000, "maxls": 50, "gtol": 1e-4, "ftol": 64 * np.finfo(float).eps}
BLOCK_CELLS = 200_000  # a block's rows and logits stay in the processor's cache


def fit_logistic(
    vectors: np.ndarray, labels: np.ndarray, classes: np.ndarray, c: float
) -> np.ndarray:
    """Weights (features + 1) x classes, whose last row is the intercept.

    The vectors are centred and scaled to unit mean square length first, so that `c` means the
    same for any features. Products with float32 vectors stay in float32.
    """
    seen, targets = np.unique(labels, return_inverse=True)
    if len(seen) < 2:
        raise InputError("a classifier needs training samples of two classes")
    mean, rows = centred(vectors)
    spread = np.sqrt(np.vecdot(rows, rows).mean(dtype=float))
    spread = spread if spread > 1e-12 else 1.0
    rows /= float(spread)
    learned = _minimise_log_loss(rows, targets, len(seen), c)
    learned[:-1] /= spread
    learned[-1] -= mean @ learned[:-1]
    weights = np.zeros((len(learned), len(classes)))
    weights[-1] = -1e3  # for a class that the training samples lack
    weights[:, np.searchsorted(classes, seen)] = learned
    return weights


def centred(vectors: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The mean, and the rows less it in their own precision. A constant becomes exactly zero."""
    rows = np.subtract(vectors, vectors[0], dtype=np.result_type(vectors, np.float32))
    offset = rows.mean(axis=0, dtype=float)
    rows -= offset.astype(rows.dtype)
    return vectors[0] + offset, rows


def _minimise_log_loss(rows: np.ndarray, targets: np.ndarray, count: int, c: float) -> np.ndarray:
    from scipy.optimize import minimize

    # Two classes share one column of weights, with opposite signs.
    signs = np.array([-0.5, 0.5]) if count == 2 else np.ones(1)
    shape = rows.shape[1] + 1, 1 if count == 2 else count
    step = max(256, BLOCK_CELLS // (rows.shape[1] + count))

    def objective(flat: np.ndarray) -> tuple[float, np.ndarray]:
        free = flat.reshape(shape)
        weights = (free * signs).astype(rows.dtype)
        loss, sums = 0.0, np.zeros(weights.shape, rows.dtype)
        for start in range(0, len(rows), step):
            block = rows[start : start + step]
            true = np.arange(len(block)), targets[start : start + step]
            logits = block @ weights[:-1]
            logits += weights[-1]
            logits -= logits.max(axis=1, keepdims=True)
            loss -= logits[true].sum(dtype=float)
            errors = np.exp(logits, out=logits)
            totals = errors.sum(axis=1, keepdims=True)
            loss += np.log(totals).sum(dtype=float)
            errors /= totals
            errors[true] -= 1
            sums[:-1] += block.T @ errors
            sums[-1] += errors.sum(axis=0)
        gradient = sums @ signs[:, None] if count == 2 else sums.astype(float)
        gradient[:-1] += free[:-1] / c
        loss += np.vdot(free[:-1], free[:-1]) / (2 * c)
        return loss / len(rows), gradient.ravel() / len(rows)

    start = np.zeros(shape).ravel()
    found = minimize(objective, start, jac=True, method="L-BFGS-B", options=STOPPING)
    return found.x.reshape(shape) * signs


def class_logits(vectors: np.ndarray, weights: np.ndarray) -> np.ndarray:
    logits = vectors @ weights[:-1]
    logits += weights[-1]
    return logits


def posteriors(vectors: np.ndarray, weights: np.ndarray) -> np.ndarray:
    logits = class_logits(vectors, weights)
    logits -= logits.max(axis=1, keepdims=True)
    odds = np.exp(logits, out=logits)
    odds /= odds.sum(axis=1, keepdims=True)
    return odds
