"""The structured matching problem (Eq. 8) for one sentence."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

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
