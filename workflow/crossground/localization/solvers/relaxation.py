"""An upper bound on a matching problem, by Lagrangian relaxation.

Phrases may share a region, but each pays its price. A spanning forest of the relations is then
solved by dynamic programming. Each chord picks its pair of regions alone, and pays a toll to each
of its phrases. Any tolls, and any prices of at least 0, give a bound; subgradient steps lower it.
"""

from typing import NamedTuple

import numpy as np

from crossground.localization.solvers.links import Link, spanning_forest
from crossground.localization.solvers.problem import MatchingProblem

MOMENTUM, PATIENCE, LEAST_RATE = 0.7, 15, 1e-3
MOST_CELLS = 500_000_000  # of the chords' tables, read in one call of `tighten`


class Losses(NamedTuple):
    """Holds what each choice loses against the bound.

    A matching is worth `bound` less the losses of its phrases and links, and less the prices of the
    regions that it leaves unused. None of those is negative.
    """

    bound: float
    prices: np.ndarray
    phrases: np.ndarray  # phrases x regions
    branches: list[Link]  # with losses for their tables
    chords: list[Link]
    order: list[int]


class Relaxation:
    """Bounds a problem's value from above.

    Its multipliers are one vector: the regions' prices, then the chords' tolls.
    """

    def __init__(self, problem: MatchingProblem, prices: np.ndarray) -> None:
        self.weights, self.forest = problem.weights.astype(float), spanning_forest(problem)
        chords, regions = self.forest.chords, len(prices)
        states = max((max(link.table.shape) for link in chords), default=1)
        self.tables = np.full((len(chords), states, states), -np.inf)
        # The weight that each toll is paid to. State 0 and the padding have no toll.
        self.paid = np.full((2, len(chords), states), self.weights.size)
        for number, (*ends, table) in enumerate(chords):
            self.tables[number, : len(table), : table.shape[1]] = table
            for side, (phrase, listed, _) in enumerate(ends):
                self.paid[side, number, 1 : len(listed) + 1] = phrase * regions + listed
        self.multipliers = np.append(prices, np.zeros(self.paid.size))
        self.rate = 1.0

    def tighten(self, known: float, steps: int) -> None:
        """Moves the multipliers, by Polyak's rule, toward a bound as low as a `known` value."""
        regions = self.weights.shape[1]
        point, direction = self.multipliers, np.zeros(len(self.multipliers))
        lowest, stalled = np.inf, 0
        for _ in range(min(steps, MOST_CELLS // max(self.tables.size, 1))):
            bound, slope = self._bound_and_slope(point)
            stalled += 1
            if bound < lowest:
                lowest, self.multipliers, stalled = bound, point, 0
            elif stalled == PATIENCE:
                self.rate, stalled = self.rate / 2, 0
            direction = MOMENTUM * direction - slope
            direction[:regions][(point[:regions] == 0) & (direction[:regions] < 0)] = 0
            if lowest <= known or self.rate < LEAST_RATE or not direction.any():
                return
            point = point + self.rate * (bound - known) / (direction @ direction) * direction
            np.maximum(point[:regions], 0, out=point[:regions])

    def losses(self) -> Losses:
        prices, beliefs, tolled = self._solve(self.multipliers)
        phrases, branches, chords = np.zeros(beliefs.shape), [], []
        roots = self.forest.roots
        phrases[roots] = beliefs[roots].max(axis=1, keepdims=True) - beliefs[roots]
        for first, second, table in self.forest.branches:
            best = second.best_by_state(beliefs[second.phrase])
            phrases[second.phrase] = best[second.states] - beliefs[second.phrase]
            values = table + best
            highest = np.nan_to_num(values.max(axis=1, keepdims=True))
            branches.append(Link(first, second, highest - values))
        for (first, second, table), values in zip(self.forest.chords, tolled, strict=True):
            lost = values.max() - values[: len(table), : table.shape[1]]
            chords.append(Link(first, second, lost))
        bound = self._bound(prices, beliefs, tolled)
        return Losses(bound, prices, phrases, branches, chords, self.forest.order)

    def _solve(self, multipliers: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """Returns the prices; the most that each phrase's subtree earns with it in each region; and
        the chords' tables less their tolls."""
        prices, tolls = np.split(multipliers, [self.weights.shape[1]])
        income = np.bincount(self.paid.ravel(), tolls, self.weights.size + 1)[:-1]
        beliefs = self.weights - prices + income.reshape(self.weights.shape)
        for first, second, table in reversed(self.forest.branches):
            best = second.best_by_state(beliefs[second.phrase])
            beliefs[first.phrase] += (table + best).max(axis=1)[first.states]
        left, right = tolls.reshape(self.paid.shape)
        tolled = self.tables - left[:, :, None]
        tolled -= right[:, None]
        return prices, beliefs, tolled

    def _bound(self, prices: np.ndarray, beliefs: np.ndarray, tolled: np.ndarray) -> float:
        trees = beliefs[self.forest.roots].max(axis=1).sum()
        return float(prices.sum() + trees + tolled.max(axis=(1, 2)).sum())

    def _bound_and_slope(self, multipliers: np.ndarray) -> tuple[float, np.ndarray]:
        prices, beliefs, tolled = self._solve(multipliers)
        choice = beliefs.argmax(axis=1)
        for first, second, table in self.forest.branches:
            bonuses = table[first.states[choice[first.phrase]]][second.states]
            choice[second.phrase] = (bonuses + beliefs[second.phrase]).argmax()
        taken = np.zeros(self.weights.size + 1)
        taken[np.arange(len(choice)) * len(prices) + choice] = 1
        count, states, _ = tolled.shape
        picked = np.array(np.divmod(tolled.reshape(count, states**2).argmax(axis=1), states))
        tolls = taken[self.paid] - (picked[..., None] == np.arange(states))
        tolls[..., 0] = 0
        unused = 1 - np.bincount(choice, minlength=len(prices))
        return self._bound(prices, beliefs, tolled), np.append(unused, tolls)
