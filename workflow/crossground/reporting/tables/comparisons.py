"""Makes the tables behind the verdict, which compare rankings with each other."""

from collections.abc import Iterator
from typing import NamedTuple

import pandas as pd

from crossground.reporting.names import (
    DIRECTIONS,
    MATCHERS,
    RERANKERS,
    generated_note,
    in_order,
    ranking_name,
)
from crossground.reporting.tables.text_table import TextTable, interval, percent
from crossground.retrieval.evaluation.comparisons import CHOSEN, RANKING

MEASURES = {
    "map": "mAP",
    "mrr": "MRR",
    "ndcg_at_10": "nDCG@10",
    **{f"recall_at_{k}": f"Recall@{k}" for k in (1, 5, 10)},
}
COMPARED = ("map", "recall_at_1")
INTERVALS = (
    "Brackets hold paired 95% bootstrap confidence intervals over pictures, or groups of them."
)
BOLD = "Bold marks the best of a column."
LABELS_NOTE = (
    "* reads the true class of every gallery item, so its best figure is marked separately."
)
HITS = {
    "pair": "The only hit is the query's own picture or text.",
    "class": "For mAP, MRR and nDCG, a hit is any item of the query's class. For recall, it is the "
    "query's own picture or text.",
}


class RetrievalResults(NamedTuple):
    """Holds the outputs of the rule `retrieval_metrics` that are shown to readers."""

    table: pd.DataFrame
    metrics: pd.DataFrame
    choices: pd.DataFrame
    comparisons: pd.DataFrame
    all_rows: pd.DataFrame


def comparison_tables(results: RetrievalResults) -> Iterator[TextTable]:
    note = generated_note(results.metrics["generated_data"].any())
    gains = results.comparisons
    same_features = gains["features"] == gains["baseline_features"]
    to_baseline = gains[gains.get("is_run_baseline", same_features).astype(bool)]  # if it is older
    for (dataset, features), choices in results.choices.groupby(["dataset", "features"]):
        metrics, run_gains = (
            table[(table["dataset"] == dataset) & (table["features"] == features)]
            for table in (results.metrics, to_baseline)
        )
        run, folder = f"{dataset}, {features} features", f"{dataset}/{features}"
        yield _rankings(run, folder, note, choices, metrics, run_gains)
        if set(run_gains["reranker"]) - {CHOSEN, *choices["reranker"]}:
            yield _against_baseline(run, folder, note, run_gains)
    for dataset, dataset_gains in gains[~same_features].groupby("dataset"):
        yield _feature_sets(dataset, note, dataset_gains)
    if len(results.all_rows):
        yield _all_rows(note, results.all_rows)


def _rankings(
    run: str,
    folder: str,
    note: str,
    choices: pd.DataFrame,
    metrics: pd.DataFrame,
    gains: pd.DataFrame,
) -> TextTable:
    means = metrics.pivot_table("value", RANKING[1:], "metric")
    measures = [name for name in MEASURES if name in means]
    compared = [name for name in COMPARED if name in set(gains["metric"])]
    baseline = _baseline_name(gains) if compared else ""
    gains, rows = gains.set_index([*RANKING[1:], "metric"]), []
    chosen = choices.groupby(RANKING[1:])["chosen"].sum()
    splits = choices["seed"].nunique()
    for matcher in in_order(choices["matcher"], MATCHERS):
        for reranker in in_order(choices["reranker"], RERANKERS):
            key, times = (matcher, reranker), chosen[matcher, reranker]
            mark = "" if not times else "Yes" if splits == 1 else f"{times} of {splits}"
            rows.append(
                [ranking_name(*key), mark]
                + [percent(means.loc[key, name]) for name in measures]
                + [_gain(gains, (*key, name)) for name in compared]
            )
    header = ["Ranking", "Chosen", *map(MEASURES.__getitem__, measures)]
    header += [f"Gain in {MEASURES[name]}" for name in compared]
    note += f"Figures are the mean of both directions. {BOLD} The choice was made on validation. "
    note += HITS[metrics["relevance"].iloc[0]]
    if compared:
        note += f" Gains are over the run's baseline, {baseline}. {INTERVALS}"
    title = f"Test results in %, with no gallery labels: {run}"
    table = TextTable(title, note, header, rows, 2, name=f"{folder}/rankings")
    table.mark_columns(range(len(rows)), range(2, 2 + len(measures)))
    return table


def _against_baseline(run: str, folder: str, note: str, gains: pd.DataFrame) -> TextTable:
    """Has the re-rankers that no model folder can serve too."""
    indexed = gains[gains["matcher"] != CHOSEN].set_index([*RANKING[1:], "metric"])
    starred = indexed.get("uses_gallery_labels", pd.Series(False, indexed.index))
    keys = [
        (matcher, reranker)
        for matcher in in_order(gains["matcher"], MATCHERS)
        for reranker in in_order(gains["reranker"], RERANKERS)
        if (matcher, reranker, "map") in indexed.index
    ]
    rows = [
        [ranking_name(*key) + ("*" if starred[*key, "map"] else "")]
        + [_gain(indexed, (*key, metric)) for metric in COMPARED]
        for key in keys
    ]
    header = ["Ranking", *(f"Gain in {MEASURES[metric]}" for metric in COMPARED)]
    note += f"Gains are in points, as the mean of both directions. {INTERVALS} {BOLD}"
    note += f" {LABELS_NOTE}" if starred.any() else ""
    title = f"Every ranking against {_baseline_name(gains)}: {run}"
    table = TextTable(title, note, header, rows, main=False, name=f"{folder}/against_baseline")
    for group in (True, False):
        table.mark_columns([n for n, key in enumerate(keys) if starred[*key, "map"] == group])
    return table


def _baseline_name(gains: pd.DataFrame) -> str:
    return ranking_name(*gains[["baseline_matcher", "baseline_reranker"]].iloc[0])


def _feature_sets(dataset: str, note: str, gains: pd.DataFrame) -> TextTable:
    key = ["features", "baseline_features", "matcher"]
    indexed = gains.set_index([*key, "metric"])
    rows = [
        [features, baseline, "Best on validation" if name == CHOSEN else MATCHERS.get(name, name)]
        + [_gain(indexed, (features, baseline, name, metric)) for metric in COMPARED]
        for (features, baseline), pair in gains.groupby(key[:2])
        for name in in_order(pair["matcher"], {CHOSEN: ""} | MATCHERS)
    ]
    header = [
        "Features",
        "Against",
        "Ranking",
        *(f"Gain in {MEASURES[metric]}" for metric in COMPARED),
    ]
    title = f"Features compared: {dataset}"
    return TextTable(title, note + INTERVALS, header, rows, 3, name=f"{dataset}/features")


def _all_rows(note: str, scores: pd.DataFrame) -> TextTable:
    wide = scores.pivot_table("value", ["dataset", "features", "direction", "gallery"], "metric")
    rows = [
        [dataset, features, DIRECTIONS[direction], f"{size:,}"]
        + [percent(values.get(name)) for name in MEASURES]
        for (dataset, features, direction, size), values in wide.iterrows()
    ]
    header = ["Data", "Features", "Direction", "Gallery", *MEASURES.values()]
    note += "The zero-shot model is not trained, so it needs no split. "
    note += "A larger gallery gives lower figures."
    title = "The zero-shot model on all rows, in %"
    table = TextTable(title, note, header, rows, 3, False, "all_rows")
    for rivals in wide.groupby(["dataset", "direction"]).indices.values():
        table.mark_columns(rivals.tolist())
    return table


def _gain(gains: pd.DataFrame, key: tuple[str, ...]) -> str:
    return interval(*gains.loc[key, ["gain", "low", "high"]]) if key in gains.index else ""
