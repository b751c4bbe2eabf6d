"""The paper's method: solve the LP, then search the matchings inside a fractional solution."""

from functools import cache
from typing import TYPE_CHECKING

import numpy as np

from crossground.localization.solvers.exact import solve_exactly
from crossground.localization.solvers.problem import MatchingProblem
from crossground.specs.parts import SolverPart

if TYPE_CHECKING:
    import highspy

ZERO = 1e-6


@cache
def _highs() -> "highspy.Highs":
    import highspy

    highs = highspy.Highs()
    for option, value in {"output_flag": False, "threads": 1, "presolve": "off"}.items():
        highs.setOptionValue(option, value)
    return highs


def relax(problem: MatchingProblem) -> np.ndarray:
    """Solves the LP, and returns its y as phrases x regions."""
    import highspy

    phrases, regions = problem.weights.shape
    y = np.arange(phrases * regions).reshape(phrases, regions)
    costs, rows, count = [problem.weights.ravel()], [*y, *y.T], y.size
    for first, second, first_regions, second_regions, bonus in problem.terms:
        z = count + np.arange(bonus.size).reshape(bonus.shape)
        rows += list(np.column_stack([y[first, first_regions], z]))
        rows += list(np.column_stack([y[second, second_regions], z.T]))
        costs.append(bonus.ravel())
        count += bonus.size
    starts = np.cumsum([0, *map(len, rows)])
    matching, values = phrases + regions, np.ones(starts[-1])
    values[starts[matching:-1]] = -1  # sum(z) - y <= 0
    lp = highspy.HighsLp()
    lp.num_col_, lp.num_row_, lp.sense_ = count, len(rows), highspy.ObjSense.kMaximize
    lp.col_cost_, lp.col_lower_, lp.col_upper_ = np.concatenate(costs), [0] * count, [1] * count
    lp.row_lower_ = [1] * phrases + [-highspy.kHighsInf] * (len(rows) - phrases)
    lp.row_upper_ = [1] * matching + [0] * (len(rows) - matching)
    matrix = lp.a_matrix_
    matrix.format_ = highspy.MatrixFormat.kRowwise
    matrix.start_, matrix.index_ = starts.tolist(), np.concatenate(rows).tolist()
    matrix.value_ = values.tolist()
    highs = _highs()
    highs.passModel(lp)
    highs.run()
    if highs.getModelStatus() != highspy.HighsModelStatus.kOptimal:
        raise RuntimeError(f"HiGHS ended with {highs.getModelStatus()}")
    return np.reshape(highs.getSolution().col_value[: y.size], y.shape)


def is_fractional(y: np.ndarray) -> bool:
    return bool(y.max(axis=1).min() < 1 - ZERO)


def search_support(problem: MatchingProblem, y: np.ndarray) -> np.ndarray:
    """Returns the best matching that uses only non-zero entries of y.

    It need not be the optimum.
    """
    bonuses = sum(term.bonus.max(initial=0) for term in problem.terms)
    penalty = np.ptp(problem.weights, axis=1).sum() + bonuses + 1  # more than any matching gains
    return solve_exactly(MatchingProblem(problem.weights - penalty * (y <= ZERO), problem.terms))


def solve_by_lp_and_search(problem: MatchingProblem) -> np.ndarray:
    return search_support(problem, relax(problem))


PART = SolverPart(
    name="lp_search",
    code="solve_by_lp_and_search",
    label="LP and search",
    summary="The paper's method. It may miss the optimum.",
    place=2,
)
