"""The lengths of vectors, which no cosine depends on. A vector of zeros has the cosine 0."""

import numpy as np


def unit(rows: np.ndarray) -> np.ndarray:
    """Rows of unit length; a row of zeros stays."""
    return rows / _divisors(np.linalg.norm(rows, axis=-1, keepdims=True))


def lengths(rows: np.ndarray) -> np.ndarray:
    """What `unit` divides each row by, found without a copy of the rows."""
    rows = np.asarray(rows, np.result_type(rows, np.float32))
    return _divisors(np.sqrt(np.vecdot(rows, rows)))


def _divisors(found: np.ndarray) -> np.ndarray:
    return np.where(found > 0, found, 1)
