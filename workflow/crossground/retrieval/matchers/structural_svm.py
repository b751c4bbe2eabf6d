"""A margin-rescaled structural SVM with a bilinear score, by one-slack cutting planes."""

import warnings
from copy import copy
from functools import lru_cache
from typing import TYPE_CHECKING

import numpy as np

if TYPE_CHECKING:
    from scipy import sparse

MAX_PLANES = 1000
PATIENCE = 20  # rounds that a plane may go unused
BLOCK_CELLS = 60_000  # scores that stay in the processor's cache


def fit_structural_svm(
    inputs: np.ndarray, outputs: np.ndarray, losses: np.ndarray, c: float, tolerance: float
) -> np.ndarray:
    """Minimises |W|^2 / 2 + c * mean_i max_j (losses[i, j] + x_i' W (y_j - y_i)).

    It stops once the duality gap is below `tolerance` times the objective (Joachims et al. 2009).
    """
    from sklearn.exceptions import ConvergenceWarning

    count = len(inputs)
    weights = np.zeros((inputs.shape[1], outputs.shape[1]))
    best, lowest, bound = weights, np.inf, 0.0
    planes, offsets, idle = np.empty((0, weights.size)), np.empty(0), np.empty(0)
    search_outputs = np.ascontiguousarray(outputs.T, losses.dtype)
    for _ in range(MAX_PLANES):
        worst = _worst_rivals((inputs @ weights).astype(losses.dtype), search_outputs, losses)
        plane = (inputs.T @ (outputs - outputs[worst])).ravel() / count
        offset = losses[np.arange(count), worst].mean(dtype=float)
        objective = (weights**2).sum() / 2 + c * (offset - plane @ weights.ravel())
        if objective < lowest:
            best, lowest = weights, objective
        if lowest - bound <= tolerance * abs(lowest) + 1e-12:
            return best
        planes, offsets = np.vstack([planes, plane]), np.append(offsets, offset)
        duals = _solve_dual(planes @ planes.T, offsets, c)
        weights = (duals @ planes).reshape(weights.shape)
        bound = duals @ offsets - (weights**2).sum() / 2
        idle = np.where(duals > 1e-5 * c, 0, np.append(idle, 0) + 1)
        planes, offsets, idle = (kept[idle < PATIENCE] for kept in (planes, offsets, idle))
    warnings.warn("the structural SVM did not converge; lower c", ConvergenceWarning, stacklevel=2)
    return best


def _worst_rivals(mapped: np.ndarray, outputs: np.ndarray, losses: np.ndarray) -> np.ndarray:
    worst, step = np.empty(len(mapped), int), max(32, BLOCK_CELLS // len(mapped))
    for start in range(0, len(mapped), step):
        rows = slice(start, start + step)
        scores = mapped[rows] @ outputs
        worst[rows] = np.add(scores, losses[rows], out=scores).argmax(axis=1)
    return worst


@lru_cache(maxsize=64)
def _patterns(size: int) -> tuple["sparse.csc_matrix", "sparse.csc_matrix"]:
    """A full upper triangle, and the dual's constraints."""
    from scipy import sparse

    triangle = sparse.csc_matrix(np.triu(np.ones((size, size))))
    return triangle, sparse.csc_matrix(np.vstack([-np.eye(size), np.ones(size)]))


def _solve_dual(gram: np.ndarray, offsets: np.ndarray, c: float) -> np.ndarray:
    """Maximises a.offsets - a'Ga / 2 over a >= 0 with sum(a) <= c."""
    import clarabel

    size, settings = len(offsets), clarabel.DefaultSettings()
    settings.verbose, settings.max_threads = False, 1
    triangle, constraints = _patterns(size)
    quadratic = copy(triangle)
    quadratic.data = c * gram.T[np.tri(size, dtype=bool)]
    solver = clarabel.DefaultSolver(
        quadratic,
        -offsets,
        constraints,
        np.append(np.zeros(size), 1),
        [clarabel.NonnegativeConeT(size + 1)],
        settings,
    )
    return c * np.maximum(solver.solve().x, 0)
