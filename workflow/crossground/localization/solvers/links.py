"""A problem's relations as a graph: one link for each related pair of phrases."""

from collections import defaultdict
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from scipy.sparse.csgraph import depth_first_order, minimum_spanning_tree

from crossground.localization.solvers.problem import MatchingProblem


class End(NamedTuple):
    """Holds a phrase as one link sees it.

    Listed region k is state k + 1; all others are state 0.
    """

    phrase: int
    listed: np.ndarray
    states: np.ndarray  # of each region

    def best_by_state(self, values: np.ndarray) -> np.ndarray:
        """Returns the highest of the regions' values within each state."""
        best = np.empty(len(self.listed) + 1)
        best[0] = values.max(where=self.states == 0, initial=-np.inf)
        best[1:] = values[self.listed]
        return best


class Link(NamedTuple):
    """Joins two phrases.

    `table` has the bonus of each pair of states, and minus infinity for an impossible pair.
    """

    first: End
    second: End
    table: np.ndarray


class Forest(NamedTuple):
    """Splits the links into a forest's branches and its chords. Every link's first phrase comes
    before its second in `order`.

    `branches` join each phrase but the `roots` to its parent, in that order; `chords` are the rest.
    """

    order: list[int]
    roots: list[int]
    branches: list[Link]
    chords: list[Link]


def spanning_forest(problem: MatchingProblem) -> Forest:
    """Returns the spanning forest of the links that has the highest bonuses."""
    count = len(problem.weights)
    strengths = np.zeros((count, count))
    related = defaultdict(list)
    for first, second, left, right, bonus in problem.terms:
        related[first, second].append((left, right, bonus))
        related[second, first].append((right, left, bonus.T))
        strengths[first, second] += bonus.max(initial=0)
    # A dense graph's tiny weights would be taken for missing edges.
    costs = np.where(strengths > 0, 2 - strengths / (strengths.max() or 1), 0)
    tree = minimum_spanning_tree(costs)
    order: list[int] = []
    roots, branches = [], []
    for root in range(count):
        if root not in order:
            reached, parents = (nodes.tolist() for nodes in depth_first_order(tree, root, False))
            order += reached
            roots.append(root)
            branches += [(parents[child], child) for child in reached[1:]]
    place = np.argsort(order)
    chords = sorted({pair for pair in related if place[pair[0]] < place[pair[1]]} - set(branches))
    regions = problem.weights.shape[1]
    return Forest(
        order,
        roots,
        [_link(*pair, related[pair], regions) for pair in branches],
        [_link(*pair, related[pair], regions) for pair in chords],
    )


def _link(first: int, second: int, terms: Sequence[tuple[np.ndarray, ...]], regions: int) -> Link:
    lefts, rights, _ = zip(*terms, strict=True)
    start, end = _end(first, lefts, regions), _end(second, rights, regions)
    table = np.zeros((len(start.listed) + 1, len(end.listed) + 1))
    for left, right, bonus in terms:
        table[np.ix_(start.states[left], end.states[right])] += bonus
    table[1:, 1:][start.listed[:, None] == end.listed] = -np.inf
    if start.states.all():
        table[0] = -np.inf
    if end.states.all():
        table[:, 0] = -np.inf
    return Link(start, end, table)


def _end(phrase: int, lists: tuple[np.ndarray, ...], regions: int) -> End:
    listed = np.unique(np.concatenate(lists))
    states = np.zeros(regions, int)
    states[listed] = np.arange(len(listed)) + 1
    return End(phrase, listed, states)
