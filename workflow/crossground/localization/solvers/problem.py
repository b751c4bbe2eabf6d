"""The structured matching problem (Eq. 8) for one sentence."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from numbers import Integral
from typing import Any, NamedTuple, overload

import numpy as np

from crossground.errors import InputError
from crossground.specs.catalogue import find_part

UNMATCHED = -1


class PairTerm(NamedTuple):
    """Adds `bonus[a, b]` >= 0 if phrase `first` takes `first_regions[a]` and phrase `second`
    takes `second_regions[b]`."""

    first: int
    second: int
    first_regions: np.ndarray
    second_regions: np.ndarray
    bonus: np.ndarray


@dataclass
class MatchingProblem:
    """Give each phrase (row of `weights`) a region (column) of its own, for the highest total."""

    weights: np.ndarray
    terms: Sequence[PairTerm] = ()

    def value(self, regions: np.ndarray) -> float:
        total = self.weights[np.arange(len(regions)), regions][regions != UNMATCHED].sum()
        for first, second, first_regions, second_regions, bonus in self.terms:
            total += bonus[first_regions == regions[first]][
                :, second_regions == regions[second]
            ].sum()
        return float(total)

    def scaled(self, relation_weight: float) -> "MatchingProblem":
        """Returns the problem with its relations weighted by lambda."""
        terms = [term._replace(bonus=relation_weight * term.bonus) for term in self.terms]
        return MatchingProblem(self.weights, terms if relation_weight else ())


class Matching(NamedTuple):
    """Holds each phrase's region, and whether it is proven that no matching is better."""

    regions: np.ndarray
    proven: bool


# A solver is given at least as many regions as phrases, and returns each phrase's region.
Solver = Callable[[MatchingProblem], np.ndarray]


def top_regions(weights: np.ndarray, count: int) -> np.ndarray:
    return np.argsort(-weights, kind="stable")[:count]


def solve_problem(
    problem: MatchingProblem, solver: Solver, absent: np.ndarray | None = None
) -> np.ndarray:
    """Returns each phrase's region, as the solver chooses it.

    `absent` is what each phrase scores with no region, if it may have none. Otherwise, with more
    phrases than regions, every region is used and the rest are `UNMATCHED`.
    """
    phrases, regions = problem.weights.shape
    if not phrases:
        return np.empty(0, int)
    if absent is not None:  # a further region for each phrase, worth less to the others
        spare = np.repeat(absent[:, None], phrases, axis=1) - (1 - np.eye(phrases))
    elif phrases > regions:
        spare = np.zeros((phrases, phrases - regions))
    else:
        return solver(problem)
    padded = np.hstack([problem.weights, spare])
    chosen = solver(MatchingProblem(padded, problem.terms))
    return np.where(chosen < regions, chosen, UNMATCHED)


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
    from crossground.localization.solvers.exact import BudgetedSolver  # which imports this module

    budgeted = BudgetedSolver(int(budget))
    return Matching(solve_problem(problem, budgeted, absent), budgeted.proven)
