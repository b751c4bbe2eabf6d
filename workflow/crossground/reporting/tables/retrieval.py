"""Makes Table 1 of Cross-Specificity, with controls, gains and instance recall."""

from collections.abc import Iterator

import pandas as pd

from crossground.reporting.names import (
    DIRECTIONS,
    MATCHERS,
    RERANKERS,
    generated_note,
    in_order,
    reranker_name,
)
from crossground.reporting.tables import published
from crossground.reporting.tables.comparisons import INTERVALS, LABELS_NOTE
from crossground.reporting.tables.text_table import PAPER, TextTable, interval, percent
from crossground.specs.parts import BASELINE

BOLD = "Bold marks the best of a direction."
BETTER = "% of queries improved"
PAPER_NOTE = " Rows marked Paper are from Verma, Jha and Jawahar, who used VGG and LDA features."
RECALL_NOTE = "Recall@K is how often the query's own partner is among the first K."
FOLD_NOTE = "Each fold of 1,000 test pictures is searched alone, and the figures are their mean."
RECALLS = {"recall": ("", RECALL_NOTE), "fold_recall": (", in folds", f"{RECALL_NOTE} {FOLD_NOTE}")}
PARTNER_NOTE = (
    "Each query's own partner is taken out of the gallery. A re-ranker that reads the gallery's "
    "labels can otherwise learn the query's class from it."
)


def retrieval_tables(summary: pd.DataFrame, metrics: pd.DataFrame) -> Iterator[TextTable]:
    for (dataset, features), results in summary.groupby(["dataset", "features"]):
        generated = results["generated_data"].any()
        title, folder = f"{dataset}, {features} features", f"{dataset}/{features}"
        note = generated_note(generated)
        matchers = in_order(results["matcher"], MATCHERS)
        header = ["Direction", "Ranking", *(MATCHERS.get(name, name) for name in matchers)]
        # The paper's mAP counts any item of the query's class as a hit.
        by_class = (results["relevance"] == "class").all()
        protocol = results["paper_protocol"].iloc[0] if by_class and not generated else ""
        maps, gains = [], []
        for direction, reranker, name, cells in _rows(results, matchers):
            start = [DIRECTIONS[direction], name]
            maps.append(start + [percent(cell.map, cell.map_sd) for cell in cells])
            if reranker != BASELINE:
                gains.append(start + [interval(c.gain, c.gain_low, c.gain_high) for c in cells])
            if reranker in published.COMPARED_BY_QUERY:
                maps.append([start[0], BETTER, *(percent(c.better_than_baseline) for c in cells)])
            paper = published.RETRIEVAL.get((protocol, direction, reranker), {})
            if paper.keys() & matchers:
                figures = [f"{paper[name]:.1f}" if name in paper else "" for name in matchers]
                maps.append([start[0], PAPER + name, *figures])
        seeds = results["seeds"].max()
        starred = LABELS_NOTE if results["uses_gallery_labels"].any() else ""
        beside_paper = any(row[1].startswith(PAPER) for row in maps)
        method = note
        if seeds > 1:
            method += f"Mean ± standard deviation over {seeds} seeds. "
        if any(row[1] == BETTER for row in maps):
            method += "A query is improved if the re-ranker raises its AP. "
        method += f"{BOLD} {starred}"
        if beside_paper:
            method += PAPER_NOTE
        name = f"mAP in %: {title}"
        yield _marked(TextTable(name, method, header, maps, 2, beside_paper, f"{folder}/map"))
        if gains:
            name, method = f"Gain in mAP from re-ranking: {title}", f"{note}{INTERVALS} {BOLD}"
            yield _marked(
                TextTable(name, f"{method} {starred}", header, gains, 2, False, f"{folder}/gains")
            )
        if starred and results["map_without_partner"].notna().any():
            rows = [
                [DIRECTIONS[direction], name, *(percent(c.map_without_partner) for c in cells)]
                for direction, _, name, cells in _rows(results, matchers)
            ]
            name = f"mAP in %, without the partner: {title}"
            method, file = f"{note}{PARTNER_NOTE} {BOLD} {starred}", f"{folder}/map_without_partner"
            yield _marked(TextTable(name, method, header, rows, 2, beside_paper, file))
        measured = metrics[(metrics["dataset"] == dataset) & (metrics["features"] == features)]
        for metric, (where, meaning) in RECALLS.items():
            if recalls := _recall_rows(measured, matchers, metric):
                name = f"Recall@1 / 5 / 10 in %{where}: {title}"
                method = f"{note}{meaning} Bold marks a direction's best Recall@1. {starred}"
                yield _marked(
                    TextTable(name, method, header, recalls, 2, not by_class, f"{folder}/{metric}")
                )


def _marked(table: TextTable) -> TextTable:
    """Marks each direction's best, among the rows that read labels and among those that do not."""
    rivals: dict[tuple[str, bool], list[int]] = {}
    for number, (direction, name, *_) in enumerate(table.rows):
        if name != BETTER and not name.startswith(PAPER):
            rivals.setdefault((direction, name.endswith("*")), []).append(number)
    for rows in rivals.values():
        table.mark_best(rows, range(table.labels, len(table.header)))
    return table


def _rows(table: pd.DataFrame, matchers: list[str]) -> Iterator[tuple[str, str, str, list]]:
    for direction in in_order(table["direction"], DIRECTIONS):
        for reranker in in_order(table["reranker"], RERANKERS):
            results = table[(table["direction"] == direction) & (table["reranker"] == reranker)]
            name = reranker_name(reranker, results["uses_gallery_labels"].any())
            yield (
                direction,
                reranker,
                name,
                list(results.set_index("matcher").loc[matchers].itertuples()),
            )


def _recall_rows(metrics: pd.DataFrame, matchers: list[str], metric: str) -> list[list[str]]:
    names = [f"{metric}_at_{k}" for k in (1, 5, 10)]
    key = ["direction", "reranker", "uses_gallery_labels", "matcher"]
    wide = metrics[metrics["metric"].isin(names)].pivot_table("value", key, "metric").reset_index()
    return [
        [DIRECTIONS[direction], name]
        + [" / ".join(percent(getattr(c, n)) for n in names) for c in cells]
        for direction, _, name, cells in _rows(wide, matchers)
    ]
