"""Exact structured matching: branch and bound over the relations, assignment for the rest.

A branch gives a relation one pair of regions, or no bonus. Bonuses are not negative, so a leaf
never overstates its matching's value, and the leaf of the best matching states it exactly.
"""

import numpy as np
from scipy.optimize import linear_sum_assignment

from crossground.localization.problem import Problem

SLACK = 1e-12


def solve_exactly(problem: Problem) -> np.ndarray:
    if not problem.terms:
        return linear_sum_assignment(problem.weights, maximize=True)[1]
    return _Search(problem).run()


class _Search:
    def __init__(self, problem: Problem) -> None:
        self.terms = problem.terms
        # A phrase's cost in a region is what it gives up against its best region.
        self.costs = costs = problem.weights.max(axis=1, keepdims=True) - problem.weights
        self.degrees = degrees = [0] * len(costs)
        for term in self.terms:
            degrees[term.first] += 1
            degrees[term.second] += 1
        # Each related phrase's cost is shared among its relations, so their profits add to a bound.
        self.profits = [
            bonus - (costs[i].take(left) / degrees[i])[:, None] - costs[s].take(right) / degrees[s]
            for i, s, left, right, bonus in self.terms
        ]
        self.regions = [(t.first_regions.tolist(), t.second_regions.tolist()) for t in self.terms]
        self.best, self.choice = -np.inf, np.empty(0, int)
        self.floor: float | None = None

    def run(self) -> np.ndarray:
        self._branch(0, {}, 0.0, 0.0)
        return self.choice

    def _branch(self, depth: int, fixed: dict[int, int], profit: float, bonus: float) -> None:
        """`profit` and `bonus` are the sums over the relations already given a pair."""
        if depth == len(self.terms):
            return self._complete(fixed, bonus)
        first, second, _, _, bonuses = self.terms[depth]
        left, right = self.regions[depth]
        later = sum(self._most(index, fixed) for index in range(depth + 1, len(self.terms)))
        rows, columns = self._allowed(depth, fixed)
        open_pairs = self.profits[depth][rows, columns]
        profits, width = open_pairs.ravel(), open_pairs.shape[1]
        for cell in (-profits).argsort().tolist():
            gain = profits.item(cell)
            if not self._promising(profit + gain + later):
                break
            a, b = rows.start + cell // width, columns.start + cell % width
            wanted = fixed | {first: left[a], second: right[b]}
            if len(set(wanted.values())) == len(wanted):
                self._branch(depth + 1, wanted, profit + gain, bonus + bonuses.item(a, b))
        if self._promising(profit + later):
            self._branch(depth + 1, fixed, profit, bonus)

    def _allowed(self, index: int, fixed: dict[int, int]) -> tuple[slice, slice]:
        """The rows and columns of a relation's table that agree with the phrases fixed so far."""
        term, (left, right) = self.terms[index], self.regions[index]
        return _place(left, fixed.get(term.first)), _place(right, fixed.get(term.second))

    def _most(self, index: int, fixed: dict[int, int]) -> float:
        return float(self.profits[index][self._allowed(index, fixed)].max(initial=0))

    def _promising(self, bound: float) -> bool:
        if bound <= self.best + SLACK:
            return False
        if self.floor is None and len(self.choice):
            # What the unrelated phrases must lose to one another; worked out only when it may help.
            free = self.costs[[row for row, degree in enumerate(self.degrees) if not degree]]
            self.floor = float(free[linear_sum_assignment(free)].sum())
        return bound - (self.floor or 0) > self.best + SLACK

    def _complete(self, fixed: dict[int, int], bonus: float) -> None:
        costs = self.costs.copy()
        for phrase, region in fixed.items():
            costs[phrase] = np.inf
            costs[phrase, region] = self.costs.item(phrase, region)
        choice = linear_sum_assignment(costs)[1]
        value = bonus - sum(map(costs.item, enumerate(choice.tolist())))
        if value > self.best:
            self.best, self.choice = value, choice


def _place(regions: list[int], region: int | None) -> slice:
    if region is None:
        return slice(0, None)
    start = regions.index(region) if region in regions else len(regions)
    return slice(start, start + 1)


PART = solve_exactly
