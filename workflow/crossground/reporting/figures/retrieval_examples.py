"""Draws Figs. 1 and 5 of Cross-Specificity, for CCA (or the first matcher) on the first seed."""

from typing import Any

import numpy as np
import pandas as pd
from matplotlib.figure import Figure
from PIL import ImageOps

from crossground.data.pictures.images import load_image
from crossground.data.tables import RetrievalTables
from crossground.reporting.figures.style import new_figure, wrapped
from crossground.reporting.names import DIRECTIONS, MATCHERS
from crossground.reporting.tables import published
from crossground.specs.parts import BASELINE

EXAMPLES = 5


def specificity_examples(specificity: pd.DataFrame, tables: RetrievalTables, run: str) -> Figure:
    rows, matcher = _first(specificity.query("split == 'test'"))
    title = (
        f"Test images, and apart from them texts, from most to least specific ({matcher}): {run}"
    )
    figure, grid = new_figure(title, 2, EXAMPLES, (2.3, 2))
    for direction, row in zip(DIRECTIONS, grid, strict=True):
        ordered = rows[rows["direction"] == direction].sort_values("specificity", ascending=False)
        picked = ordered.iloc[np.linspace(0, len(ordered) - 1, EXAMPLES).round().astype(int)]
        for sample, axes in zip(picked.itertuples(), row, strict=True):
            _show(axes, tables, sample.id, image=direction == "i2t")
            axes.set_title(f"{wrapped(sample.label, 24, 2)}: {sample.specificity:.2f}")
    return figure


def rank_changes(queries: pd.DataFrame, tables: RetrievalTables, run: str) -> Figure:
    rows, matcher = _first(queries)
    title = f"Where cross-specificity most helps and harms a query's partner ({matcher}): {run}"
    figure, grid = new_figure(title, 2, 4, (2.9, 2.3))
    image_of = dict(zip(tables.texts["id"], tables.texts["image_id"], strict=True))
    text_of = {image_of[key]: key for key in tables.texts["id"][tables.texts["primary"]]}
    for (direction, words), row in zip(DIRECTIONS.items(), grid, strict=True):
        asked = rows[rows["direction"] == direction]
        ranks = 1 + asked.pivot(index="query_id", columns="reranker", values="partner_above")
        before, after = ranks[BASELINE], ranks[published.RERANKER]
        change = (before - after).dropna()
        for axes in row:
            axes.axis("off")
        if change.empty:
            row[0].set_title("The samples are not paired")
            continue
        for key, (left, right) in zip(
            (change.idxmax(), change.idxmin()), row.reshape(2, 2), strict=True
        ):
            image = direction == "i2t"
            _show(left, tables, key, image)
            _show(right, tables, (text_of if image else image_of)[key], not image)
            left.set_title(f"Query, {words}")
            right.set_title(f"Partner: rank {before[key]:.0f} becomes {after[key]:.0f}")
    return figure


def _first(table: pd.DataFrame) -> tuple[pd.DataFrame, str]:
    matchers = list(table["matcher"].unique())
    matcher = published.MATCHER if published.MATCHER in matchers else matchers[0]
    rows = table[(table["matcher"] == matcher) & (table["seed"] == table["seed"].iloc[0])]
    return rows, MATCHERS.get(matcher, matcher)


def _show(axes: Any, tables: RetrievalTables, key: str, image: bool) -> None:
    table, column = (tables.images, "path") if image else (tables.texts, "text")
    content = table[column][table["id"] == key].iloc[0]
    axes.axis("off")
    if image and pd.notna(content):
        axes.imshow(ImageOps.pad(load_image(content), (320, 240), color="white"))
    else:
        text = (
            f"{'Image' if image else 'Text'} {key} (features only)" if pd.isna(content) else content
        )
        axes.text(0.5, 0.9, wrapped(text, 28, 7), ha="center", va="top", transform=axes.transAxes)
