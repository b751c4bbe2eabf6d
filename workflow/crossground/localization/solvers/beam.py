"""A breadth-first search that places one phrase at a time, and keeps the least losses."""

from typing import NamedTuple

import numpy as np

from crossground.localization.solvers.relaxation import Losses


class Searched(NamedTuple):
    """Holds the best matching found, if any, and whether the width cut off no other."""

    regions: np.ndarray | None
    complete: bool


def search_beam(losses: Losses, gap: float, width: int) -> Searched:
    """Looks for the matching that loses least, and less than `gap`."""
    phrases, regions = losses.phrases.shape
    links = [*losses.branches, *losses.chords]
    dearest = np.argsort(-losses.prices, kind="stable")[: np.count_nonzero(losses.prices)]
    choices, free = np.zeros((1, phrases), int), np.ones((1, regions), bool)
    lost, complete = np.zeros(1), True
    for placed, phrase in enumerate(losses.order):
        totals = lost[:, None] + losses.phrases[phrase]
        for first, second, table in links:
            if second.phrase == phrase:
                totals += table[:, second.states][first.states[choices[:, first.phrase]]]
        totals[~free] = np.inf
        least = totals.copy()
        if len(dearest):
            # The later phrases can take only so many of the priced regions that are still free.
            prices = losses.prices[dearest] * free[:, dearest]
            prices[free[:, dearest].cumsum(axis=1) < phrases - placed] = 0
            least += prices.sum(axis=1, keepdims=True)
            least -= np.minimum(prices.max(axis=1, keepdims=True), losses.prices)
        kept = np.flatnonzero(least < gap)
        if not len(kept):
            return Searched(None, complete)
        if len(kept) > width:
            kept, complete = kept[np.argpartition(least.ravel()[kept], width)[:width]], False
        parents, chosen = np.divmod(kept, regions)
        choices, free, lost = choices[parents], free[parents], totals.ravel()[kept]
        choices[:, phrase] = chosen
        free[np.arange(len(kept)), chosen] = False
    return Searched(choices[(lost + free @ losses.prices).argmin()], complete)
