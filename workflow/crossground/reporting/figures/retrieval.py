"""Draws the overview of mAP, and Figs. 3 and 4 of Cross-Specificity."""

import numpy as np
import pandas as pd
from matplotlib.figure import Figure

from crossground.reporting.figures.style import grouped_bars, legend_below, new_figure, wrapped
from crossground.reporting.names import (
    CAPTION_MATCHER,
    DIRECTIONS,
    MATCHERS,
    RERANKERS,
    in_order,
    reranker_name,
)
from crossground.reporting.tables import published
from crossground.retrieval.evaluation.summary import with_gains

MARGINS = np.array([0, 0.05, 0.10, 0.15, 0.20, 0.25, 0.30, 0.35, 1])
MAX_CLASSES = 40
NAME_WIDTH = 50


def map_figure(summary: pd.DataFrame) -> Figure:
    runs = list(summary[summary["matcher"] != CAPTION_MATCHER].groupby(["dataset", "features"]))
    title = "Retrieval quality"
    if summary["map_sd"].notna().any():
        title += "; whiskers show the spread over seeds"
    if summary["uses_gallery_labels"].any():
        title += "; * reads gallery labels"
    figure, grid = new_figure(title, len(runs), 2, (5.5, 2.3), sharey=True)
    rerankers = in_order(pd.concat(run for _, run in runs)["reranker"], RERANKERS)
    for ((dataset, features), run), row in zip(runs, grid, strict=True):
        matchers = in_order(run["matcher"], MATCHERS)
        for (direction, words), axes in zip(DIRECTIONS.items(), row, strict=True):
            values, spreads, keys = {}, {}, in_order(run["reranker"], RERANKERS)
            for key in keys:
                results = run[(run["direction"] == direction) & (run["reranker"] == key)]
                results = results.set_index("matcher").loc[matchers]
                name = reranker_name(key, results["uses_gallery_labels"].any())
                values[name], spreads[name] = 100 * results["map"], 100 * results["map_sd"]
            names = [MATCHERS.get(name, name) for name in matchers]
            grouped_bars(axes, names, values, spreads, list(map(rerankers.index, keys)))
            axes.tick_params("x", labelsize=8)
            axes.set(title=f"{dataset}, {features}: {words}", ylim=(0, 100))
        row[0].set_ylabel("mAP (%)")
    legend_below(figure, max(grid[:, 0], key=lambda axes: len(axes.containers)))
    return figure


def gains_figure(queries: pd.DataFrame, run: str) -> Figure:
    figure, grid = new_figure(
        f"By how much cross-specificity beats the baseline: {run}", 1, 2, (5.5, 2.8), sharey=True
    )
    gains = with_gains(queries)[queries["reranker"] == published.RERANKER]
    bins = [f"to {edge:.2f}" for edge in MARGINS[1:-1]] + ["more"]
    for (direction, words), axes in zip(DIRECTIONS.items(), grid[0], strict=True):
        shares = {}
        for matcher in in_order(gains["matcher"], MATCHERS):
            gained = gains["gain"][
                (gains["matcher"] == matcher) & (gains["direction"] == direction)
            ]
            counts = pd.cut(gained, MARGINS).value_counts(sort=False)
            shares[MATCHERS.get(matcher, matcher)] = 100 * counts / len(gained)
        grouped_bars(axes, bins, shares)
        axes.set(title=words.capitalize(), xlabel="Gain in average precision")
    grid[0, 0].set_ylabel("Queries (%)")
    legend_below(figure, grid[0, 0])
    return figure


def class_figure(specificity: pd.DataFrame, run: str) -> Figure:
    """Draws each class's mean cross-specificity, in horizontal bars so that long names fit."""
    tested = specificity[specificity["split"] == "test"]
    order = list(tested.groupby("label")["specificity"].mean().sort_values(ascending=False).index)
    title = f"Mean cross-specificity of each class's test samples: {run}"
    if len(order) > MAX_CLASSES:
        order = order[: MAX_CLASSES // 2] + order[-MAX_CLASSES // 2 :]
        title += f"\nThe {MAX_CLASSES // 2} most and least specific classes"
    figure, grid = new_figure(title, 1, 2, (5.5, 1 + 0.36 * len(order)), sharey=True)
    names = [wrapped(name, NAME_WIDTH, 2) for name in order]
    for (direction, words), axes in zip(DIRECTIONS.items(), grid[0], strict=True):
        means = (
            tested[tested["direction"] == direction]
            .pivot_table("specificity", "label", "matcher")
            .reindex(order)
        )
        series = {
            MATCHERS.get(matcher, matcher): means[matcher] for matcher in in_order(means, MATCHERS)
        }
        grouped_bars(axes, names, series, lying=True)
        axes.set(title=words.capitalize(), xlabel="Cross-specificity", xlim=(0, 1))
        axes.set_ylim(len(order) - 0.5, -0.5)
    legend_below(figure, grid[0, 0])
    return figure
