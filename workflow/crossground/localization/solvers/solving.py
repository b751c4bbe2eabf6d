"""Solves a matching problem that is given as arrays, with a solver that is given by its name."""

from collections.abc import Iterable
from numbers import Integral
from typing import Any, overload

import numpy as np

from crossground.errors import InputError
from crossground.localization.solvers.exact import BudgetedSolver
from crossground.localization.solvers.problem import (
    Matching,
    MatchingProblem,
    PairTerm,
    Solver,
    solve_problem,
    top_regions,
)
from crossground.specs.catalogue import find_part


def load_solver(name: str) -> Solver:
    solver: Solver = find_part("solvers", name).load()
    return solver


@overload
def solve(
    scores: Any,
    relations: Iterable[tuple[int, int, Any]] = (),
    *,
    top_k: int | None = None,
    solver: str = "exact",
    absent: Any = None,
    budget: None = None,
) -> np.ndarray: ...


@overload
def solve(
    scores: Any,
    relations: Iterable[tuple[int, int, Any]] = (),
    *,
    top_k: int | None = None,
    solver: str = "exact",
    absent: Any = None,
    budget: int,
) -> Matching: ...


def solve(
    scores: Any,
    relations: Iterable[tuple[int, int, Any]] = (),
    *,
    top_k: int | None = None,
    solver: str = "exact",
    absent: Any = None,
    budget: int | None = None,
) -> np.ndarray | Matching:
    """Gives each phrase a region of its own, for the highest total score.

    It maximises sum_i scores[i, r_i] + sum over the relations (i, j, bonus) of bonus[r_i, r_j].

    Args:
        scores: Phrases x regions.
        relations: (Phrase, other phrase, bonus), with a regions x regions bonus of at least 0.
        top_k: If given, a relation counts only within its two phrases' `top_k` best regions.
        solver: `exact`, `lp_search` or `cvxpy_model`.
        absent: If given, a phrase may take no region, and then scores this: one number, or one for
            each phrase.
        budget: If given, `exact` stops after this many nodes of HiGHS's search, with the best
            matching that it has. Without one, dozens of near-tied, related phrases can take long.

    Returns:
        Each phrase's region r_i; -1 for those that are absent, or left over when regions run out.
        With a `budget`, the named pair (`regions`, `proven`): those, and if they are surely best.

    Example:
        >>> solve([[0.9, 0.8], [0.7, 0.1]]).tolist()
        [1, 0]
        >>> solve([[0.9, 0.8], [0.7, 0.1]], budget=100).proven
        True
    """
    weights = np.asarray(scores, float)
    if weights.ndim != 2 or not np.isfinite(weights).all():
        raise InputError("scores must be a phrases x regions matrix of finite numbers")
    (phrases, regions), terms = weights.shape, []
    for first, second, values in relations:
        bonus = np.asarray(values, float)
        if first == second or not (0 <= first < phrases and 0 <= second < phrases):
            raise InputError(f"a relation joins two different phrases, not {first} and {second}")
        if bonus.shape != (regions, regions) or not (np.isfinite(bonus) & (bonus >= 0)).all():
            raise InputError(f"a bonus is a {regions} x {regions} matrix with no negative entry")
        left, right = (top_regions(weights[row], top_k or regions) for row in (first, second))
        terms.append(PairTerm(first, second, left, right, bonus[np.ix_(left, right)]))
    if absent is not None:
        absent = np.asarray(absent, float)
        if absent.shape not in ((), (phrases,)) or not np.isfinite(absent).all():
            raise InputError(f"absent is a finite number, or one for each of {phrases} phrases")
        absent = np.full(phrases, absent, float)
    problem = MatchingProblem(weights, terms if regions else ())
    if budget is None:
        return solve_problem(problem, load_solver(solver), absent)
    if solver != "exact" or not isinstance(budget, Integral) or budget < 0:
        raise InputError("a budget is a whole number of nodes, at least 0, for the exact solver")
    budgeted = BudgetedSolver(int(budget))
    return Matching(solve_problem(problem, budgeted, absent), budgeted.proven)
