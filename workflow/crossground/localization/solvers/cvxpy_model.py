"""The linear programs of Eq. 5 and Eq. 12, as readable CVXPY, solved by HiGHS."""

import numpy as np

from crossground.localization.solvers.problem import MatchingProblem
from crossground.specs.parts import SolverPart


def solve_program(problem: MatchingProblem, integer: bool = False) -> tuple[np.ndarray, float]:
    """Returns the optimal y (phrases x regions) and objective."""
    import cvxpy as cp

    y = cp.Variable(problem.weights.shape, boolean=integer, nonneg=not integer)
    objective = cp.sum(cp.multiply(problem.weights, y))
    constraints = [cp.sum(y, axis=1) == 1, cp.sum(y, axis=0) <= 1]
    for first, second, first_regions, second_regions, bonus in problem.terms:
        z = cp.Variable(bonus.shape, nonneg=True)
        objective += cp.sum(cp.multiply(bonus, z))
        # Eq. 11's equalities would force both phrases into their top regions.
        constraints += [
            cp.sum(z, axis=1) <= y[first, first_regions],
            cp.sum(z, axis=0) <= y[second, second_regions],
        ]
    program = cp.Problem(cp.Maximize(objective), constraints)
    program.solve(solver=cp.HIGHS, threads=1, mip_rel_gap=0)
    return y.value, float(program.value)


def solve_with_cvxpy(problem: MatchingProblem) -> np.ndarray:
    """Returns the LP's solution if it is whole, else the integer program's."""
    y, _ = solve_program(problem)
    if y.max(axis=1).min() < 1 - 1e-6:
        y, _ = solve_program(problem, integer=True)
    return y.argmax(axis=1)


PART = SolverPart(
    name="cvxpy_model",
    code="solve_with_cvxpy",
    label="CVXPY",
    summary="The linear program, or the integer one where that is fractional.",
    place=3,
)
