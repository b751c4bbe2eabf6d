"""Exact structured matching: branch and bound over the relations, assignment for the rest.

A branch gives a relation one pair of regions, or no bonus. Bonuses are not negative, so a leaf
never overstates its matching's value, and the leaf of the best matching states it exactly.
That search is quick for a usual sentence. When it is not, `hard.py` takes over.
"""

import numpy as np

from crossground.localization.solvers.problem import Matching, MatchingProblem
from crossground.specs.parts import SolverPart

SLACK = 1e-12
QUICK_RELATIONS, QUICK_NODES = 16, 500
BUDGET = 200  # nodes; seconds for 64 phrases


def solve_exactly(problem: MatchingProblem) -> np.ndarray:
    return solve_within(problem, None).regions


def solve_within(problem: MatchingProblem, budget: int | None) -> Matching:
    """Returns the best matching that it finds within a budget.

    `budget` is the most nodes that HiGHS may search. The steps before it have fixed limits.
    """
    assignment = start = _best_assignment(problem.weights)
    if not problem.terms:
        return Matching(assignment, True)
    if len(problem.terms) <= QUICK_RELATIONS:
        search = _Search(problem, assignment)
        search.branch(0, {}, 0.0, 0.0)
        if search.nodes <= QUICK_NODES:
            return Matching(search.choice, True)
        start = search.choice
    from crossground.localization.solvers.hard import solve_hard  # loads SciPy and HiGHS

    prices = (problem.weights - _priced(problem.weights, assignment.tolist())).max(axis=0)
    return solve_hard(problem, start, prices, budget)


class BudgetedSolver:
    """A `Solver` that settles for a good matching where the best would take long to prove.

    `proven` stays true while all its answers are proven best.
    """

    def __init__(self, budget: int = BUDGET) -> None:
        self.budget, self.proven = budget, True

    def __call__(self, problem: MatchingProblem) -> np.ndarray:
        regions, proven = solve_within(problem, self.budget)
        self.proven &= proven
        return regions


def _best_assignment(weights: np.ndarray) -> np.ndarray:
    from scipy.optimize import linear_sum_assignment

    return linear_sum_assignment(weights, maximize=True)[1]


def _priced(weights: np.ndarray, assignment: list[int]) -> np.ndarray:
    """Returns the weights less region prices at which no phrase envies another in the best
    assignment.

    These are the assignment's dual variables. Moving a phrase then costs the whole matching at
    least what the phrase itself loses, which makes the bounds tight.
    """
    if weights.argmax(axis=1).tolist() == assignment:
        return weights
    table, prices = weights[:, assignment].tolist(), [0.0] * len(assignment)
    for _ in assignment:
        before = prices.copy()
        for phrase, row in enumerate(table):
            surplus = row[phrase] - prices[phrase]
            prices = [
                max(price, weight - surplus) for price, weight in zip(prices, row, strict=True)
            ]
        if prices == before:
            break
    priced = weights.copy()
    priced[:, assignment] -= prices
    return priced


class _Search:
    """Branches over the relations.

    Values are measured against the best assignment without relations.
    """

    def __init__(self, problem: MatchingProblem, assignment: np.ndarray) -> None:
        self.weights, self.terms = problem.weights, problem.terms
        self.best, self.choice, regions = 0.0, assignment, assignment.tolist()
        self.nodes = 0
        self.base = sum(map(self.weights.item, enumerate(regions)))
        priced, degrees = _priced(self.weights, regions), [0] * len(regions)
        for term in self.terms:
            degrees[term.first] += 1
            degrees[term.second] += 1

        def loss(phrase: int, options: np.ndarray) -> np.ndarray:
            # A phrase's loss is shared among its relations, so their profits add up to a bound.
            whole = priced.item(phrase, regions[phrase]) - priced[phrase][options]
            return whole if degrees[phrase] == 1 else whole / degrees[phrase]

        self.profits = [
            bonus - loss(first, left)[:, None] - loss(second, right)
            for first, second, left, right, bonus in self.terms
        ]
        self.regions = [(t.first_regions.tolist(), t.second_regions.tolist()) for t in self.terms]

    def branch(self, depth: int, fixed: dict[int, int], profit: float, bonus: float) -> None:
        """Tries each pair of regions for the relation at `depth`, and then none.

        `profit` and `bonus` are the sums over the relations already given a pair.
        """
        self.nodes += 1
        if depth == len(self.terms):
            return self._complete(fixed, bonus)
        first, second, _, _, bonuses = self.terms[depth]
        left, right = self.regions[depth]
        ceiling = profit
        for later in range(depth + 1, len(self.terms)):
            ceiling += self.profits[later][self._allowed(later, fixed)].max(initial=0)
        rows, columns = self._allowed(depth, fixed)
        open_pairs = self.profits[depth][rows, columns]
        profits, width = open_pairs.flatten(), open_pairs.shape[1]
        while len(profits) and self.nodes <= QUICK_NODES:
            cell = int(profits.argmax())
            gain, profits[cell] = profits.item(cell), -np.inf
            if ceiling + gain <= self.best + SLACK:
                break
            a, b = rows.start + cell // width, columns.start + cell % width
            wanted = fixed | {first: left[a], second: right[b]}
            if len(set(wanted.values())) == len(wanted):
                self.branch(depth + 1, wanted, profit + gain, bonus + bonuses.item(a, b))
        if ceiling > self.best + SLACK and self.nodes <= QUICK_NODES:
            self.branch(depth + 1, fixed, profit, bonus)

    def _allowed(self, index: int, fixed: dict[int, int]) -> tuple[slice, slice]:
        """Returns the rows and columns of a relation's table that agree with the phrases fixed so
        far."""
        term, (left, right) = self.terms[index], self.regions[index]
        return _place(left, fixed.get(term.first)), _place(right, fixed.get(term.second))

    def _complete(self, fixed: dict[int, int], bonus: float) -> None:
        weights = self.weights.copy()
        for phrase, region in fixed.items():
            weights[phrase] = -np.inf
            weights[phrase, region] = 0
        choice = _best_assignment(weights)
        value = bonus + sum(map(self.weights.item, enumerate(choice.tolist()))) - self.base
        if value > self.best:
            self.best, self.choice = value, choice


def _place(regions: list[int], region: int | None) -> slice:
    if region is None:
        return slice(0, None)
    start = regions.index(region) if region in regions else len(regions)
    return slice(start, start + 1)


PART = SolverPart(
    name="exact",
    code="solve_exactly",
    label="Exact",
    summary="Branch and bound, with HiGHS for hard cases. Training always uses it.",
    place=1,
)
