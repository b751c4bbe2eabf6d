"""Draws human against automated cross-specificity, as Fig. 2 of Cross-Specificity does."""

import pandas as pd
from matplotlib.figure import Figure

from crossground.reporting.figures.style import new_figure
from crossground.reporting.names import DIRECTIONS, MATCHERS, in_order


def human_figure(scores: pd.DataFrame, correlations: pd.DataFrame) -> Figure:
    matchers = in_order(scores["matcher"], MATCHERS)
    figure, grid = new_figure(
        "Human against automated cross-specificity", 2, len(matchers), (2.8, 2.4), sharex=True
    )
    for row in correlations.itertuples():
        axes = grid[list(DIRECTIONS).index(row.direction), matchers.index(row.matcher)]
        rated = scores[(scores["matcher"] == row.matcher) & (scores["direction"] == row.direction)]
        axes.scatter(rated["human"], rated["specificity"], s=8, alpha=0.6)
        name = f"{MATCHERS.get(row.matcher, row.matcher)}, {DIRECTIONS[row.direction]}"
        axes.set(
            title=f"{name}\nSpearman {row.spearman:.2f}, p = {row.p_value:.2g}",
            xlabel="Human",
            ylabel="Automated",
        )
    return figure
