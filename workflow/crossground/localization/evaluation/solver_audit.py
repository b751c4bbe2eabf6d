"""How the paper's LP and its search compare with the exact solver on a model's own problems."""

from collections.abc import Sequence

import numpy as np

from crossground.localization.solvers.cvxpy_model import solve_with_cvxpy
from crossground.localization.solvers.exact import solve_exactly
from crossground.localization.solvers.lp_search import is_fractional, relax, search_support
from crossground.localization.solvers.problem import MatchingProblem
from crossground.runtime.progress import progress

TOLERANCE = 1e-5
MOST_RELATIONS = 12  # with more, the solvers that have no budget can take minutes


def audit_solvers(problems: Sequence[MatchingProblem]) -> list[dict[str, object]]:
    """Compares the solvers, in shares of the problems that have a relation."""
    findings = []
    related = [
        problem
        for problem in problems
        if 0 < len(problem.terms) <= MOST_RELATIONS
        and len(problem.weights) <= problem.weights.shape[1]
    ]
    for problem in progress(related, "Comparing solvers"):
        y = relax(problem)
        optimum = problem.value(solve_exactly(problem))
        searched = problem.value(search_support(problem, y))
        modelled = problem.value(solve_with_cvxpy(problem))
        findings.append(
            (is_fractional(y), searched < optimum - TOLERANCE, abs(modelled - optimum) > TOLERANCE)
        )
    names = ("lp_fractional", "search_misses_optimum", "cvxpy_disagrees")
    return [
        {"metric": name, "value": float(np.mean(column)), "n": len(related)}
        for name, column in zip(names, zip(*findings, strict=True), strict=False)
    ]
