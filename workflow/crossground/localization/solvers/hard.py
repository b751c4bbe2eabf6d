"""For problems that the quick search does not finish: bound them tightly, find a good matching, and
leave HiGHS only the choices that could beat it."""

import numpy as np
from scipy.optimize import linear_sum_assignment

from crossground.localization.solvers.beam import search_beam
from crossground.localization.solvers.core import Core
from crossground.localization.solvers.links import Link
from crossground.localization.solvers.problem import Matching, MatchingProblem
from crossground.localization.solvers.relaxation import Losses, Relaxation

ROUNDS = ((0, 10), (100, 100), (600, 2000))  # subgradient steps, then the beam's width
FIRST_CORE, LARGEST_BUDGETED_CORE = 2000, 8000  # choices; a node's time grows with them
SCOUTING_NODES = 30  # for a core that is too small to prove anything


def solve_hard(
    problem: MatchingProblem, start: np.ndarray, prices: np.ndarray, budget: int | None
) -> Matching:
    """Improves on a matching until it is proven best, or the budget is spent.

    `start` is any matching, and `prices` a first guess at the regions' prices.
    """
    relaxation = Relaxation(problem, prices)
    best = _Best(problem, relaxation.forest.branches + relaxation.forest.chords, start)
    for steps, width in ROUNDS:
        relaxation.tighten(best.value, steps)
        losses = relaxation.losses()
        found, complete = search_beam(losses, best.gap(losses), width)
        best.offer(found)
        if complete or best.gap(losses) <= 0:
            return Matching(best.regions, True)
    core, size = Core(losses), FIRST_CORE
    while budget is None or (budget > 0 and size <= LARGEST_BUDGETED_CORE):
        gap = best.gap(losses)
        reach = min(gap, core.reach(size))
        nodes = budget if reach == gap else min(SCOUTING_NODES, budget or SCOUTING_NODES)
        outcome = core.solve(reach, gap, nodes)
        best.offer(outcome.regions)
        if best.gap(losses) <= (reach if outcome.complete else 0):
            return Matching(best.regions, True)
        if budget is not None:
            budget -= outcome.nodes
        size *= 2
    return Matching(best.regions, False)


class _Best:
    """Keeps the best matching so far."""

    def __init__(self, problem: MatchingProblem, links: list[Link], start: np.ndarray) -> None:
        self.weights, self.links = problem.weights, links
        self.regions, self.value = start, self._value(start)
        self.neighbours: list[list[Link]] = [[] for _ in start]
        for first, second, table in links:
            self.neighbours[first.phrase].append(Link(first, second, table))
            self.neighbours[second.phrase].append(Link(second, first, table.T))

    def gap(self, losses: Losses) -> float:
        """Returns the loss that a matching must stay under to be better by more than rounding."""
        return losses.bound - self.value - 1e-13 * (abs(losses.bound) + losses.prices.sum())

    def offer(self, regions: np.ndarray | None) -> None:
        """Improves a matching by local search, and keeps it if it is the best."""
        if regions is None:
            return
        for phrase in range(len(regions)):
            regions = self._reassigned(regions, phrase)
        if (value := self._value(regions)) > self.value:
            self.regions, self.value = regions, value

    def _reassigned(self, regions: np.ndarray, first: int) -> np.ndarray:
        """Phrases that are unrelated to each other, from `first` on, take their best regions."""
        gains, held = {}, set()
        for phrase in np.roll(np.arange(len(regions)), -first).tolist():
            if phrase not in held:
                gains[phrase] = self.weights[phrase].astype(float)
                for end, other, table in self.neighbours[phrase]:
                    gains[phrase] += table[end.states, other.states[regions[other.phrase]]]
                    held.add(other.phrase)
        matrix = np.array(list(gains.values()))
        matrix[:, regions[list(held)]] = -np.inf
        moved = regions.copy()
        moved[list(gains)] = linear_sum_assignment(matrix, maximize=True)[1]
        return moved

    def _value(self, regions: np.ndarray) -> float:
        bonuses = sum(
            table[first.states[regions[first.phrase]], second.states[regions[second.phrase]]]
            for first, second, table in self.links
        )
        return float(self.weights[np.arange(len(regions)), regions].sum(dtype=float) + bonuses)
