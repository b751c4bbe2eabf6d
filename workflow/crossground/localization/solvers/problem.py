"""The structured matching problem (Eq. 8) for one sentence."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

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
        """The problem with its relations weighted by lambda."""
        terms = [term._replace(bonus=relation_weight * term.bonus) for term in self.terms]
        return MatchingProblem(self.weights, terms if relation_weight else ())


# A solver is given at least as many regions as phrases, and returns each phrase's region.
Solver = Callable[[MatchingProblem], np.ndarray]


def top_regions(weights: np.ndarray, count: int) -> np.ndarray:
    return np.argsort(-weights, kind="stable")[:count]


def solve_problem(
    problem: MatchingProblem, solver: Solver, absent: np.ndarray | None = None
) -> np.ndarray:
    """`absent` is what each phrase scores with no region, if it may have none. Otherwise, with more
    phrases than regions, every region is used and the rest are `UNMATCHED`."""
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


def solve(
    scores: Any,
    relations: Iterable[tuple[int, int, Any]] = (),
    *,
    top_k: int | None = None,
    solver: str = "exact",
    absent: Any = None,
) -> np.ndarray:
    """Gives each phrase a region of its own, for the highest total score.

    It maximises sum_i scores[i, r_i] + sum over the relations (i, j, bonus) of bonus[r_i, r_j].

    Args:
        scores: Phrases x regions.
        relations: (Phrase, other phrase, bonus), with a regions x regions bonus of at least 0.
        top_k: If given, a relation counts only within its two phrases' `top_k` best regions.
        solver: `exact`, `lp_search` or `cvxpy_model`.
        absent: If given, a phrase may take no region, and then scores this: one number, or one for
            each phrase.

    Returns:
        Each phrase's region r_i; -1 for those that are absent, or left over when regions run out.

    Example:
        >>> solve([[0.9, 0.8], [0.7, 0.1]]).tolist()
        [1, 0]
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
        if np.shape(absent) not in ((), (phrases,)) or not np.isfinite(absent).all():
            raise InputError(f"absent is a finite number, or one for each of {phrases} phrases")
        absent = np.full(phrases, absent, float)
    problem = MatchingProblem(weights, terms if regions else ())
    return solve_problem(problem, load_solver(solver), absent)
