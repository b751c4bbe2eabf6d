"""Table 1 of Cross-Specificity, with controls, gains and instance recall."""

from collections.abc import Iterator

import pandas as pd

from crossground.reporting import published
from crossground.reporting.names import (
    DIRECTIONS,
    GENERATED,
    MATCHERS,
    RERANKERS,
    in_order,
    reranker_name,
)
from crossground.reporting.tables import Table, interval, percent
from crossground.specs.parts import BASELINE

LABELS_NOTE = "* reads the true class of every gallery item."


def retrieval_tables(summary: pd.DataFrame, metrics: pd.DataFrame) -> Iterator[Table]:
    for (dataset, features), own in summary.groupby(["dataset", "features"]):
        generated = own["generated_data"].any()
        title, note = f"{dataset}, {features} features", f"{GENERATED} " * bool(generated)
        matchers = in_order(own["matcher"], MATCHERS)
        header = ["Direction", "Ranking", *(MATCHERS.get(name, name) for name in matchers)]
        maps, gains = [], []
        for direction, reranker, name, cells in _rows(own, matchers):
            start = [DIRECTIONS[direction], name]
            maps.append(start + [percent(cell.map, cell.map_sd) for cell in cells])
            if reranker != BASELINE:
                gains.append(start + [interval(c.gain, c.gain_low, c.gain_high) for c in cells])
            if reranker in published.COMPARED_BY_QUERY:
                maps.append([start[0], "% > BL", *(percent(c.better_than_baseline) for c in cells)])
            paper = published.RETRIEVAL.get((dataset, direction, reranker), {})
            if not generated and paper.keys() & matchers:
                figures = [f"{paper[name]:.1f}" if name in paper else "" for name in matchers]
                maps.append([start[0], f"Paper: {name}", *figures])
        seeds = own["seeds"].max()
        spread = f"Mean ± standard deviation over {seeds} seeds. " * int(seeds > 1)
        explained = "% > BL is the share of queries that the row above improves on the baseline."
        yield Table(
            f"mAP in %: {title}", f"{note}{spread}{explained} {LABELS_NOTE}", header, maps, 2
        )
        if gains:
            method = f"{note}Paired 95% bootstrap intervals over queries. {LABELS_NOTE}"
            yield Table(f"Gain in mAP over the baseline: {title}", method, header, gains, 2, False)
        measured = metrics[(metrics["dataset"] == dataset) & (metrics["features"] == features)]
        if recalls := _recall_rows(measured, matchers):
            method = f"{note}How often the query's own partner is found. {LABELS_NOTE}"
            yield Table(f"Recall@1 / 5 / 10 in %: {title}", method, header, recalls, 2, False)


def _rows(table: pd.DataFrame, matchers: list[str]) -> Iterator[tuple[str, str, str, list]]:
    for direction in in_order(table["direction"], DIRECTIONS):
        for reranker in in_order(table["reranker"], RERANKERS):
            own = table[(table["direction"] == direction) & (table["reranker"] == reranker)]
            name = reranker_name(reranker, own["uses_gallery_labels"].any())
            yield (
                direction,
                reranker,
                name,
                list(own.set_index("matcher").loc[matchers].itertuples()),
            )


def _recall_rows(metrics: pd.DataFrame, matchers: list[str]) -> list[list[str]]:
    names = [f"recall_at_{k}" for k in (1, 5, 10)]
    key = ["direction", "reranker", "uses_gallery_labels", "matcher"]
    wide = metrics[metrics["metric"].isin(names)].pivot_table("value", key, "metric").reset_index()
    return [
        [DIRECTIONS[direction], name]
        + [" / ".join(percent(getattr(c, n)) for n in names) for c in cells]
        for direction, _, name, cells in _rows(wide, matchers)
    ]
