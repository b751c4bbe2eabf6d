"""Writes the verdict on a retrieval run."""

import shlex
from collections import Counter
from collections.abc import Iterator, Mapping
from typing import Any

import pandas as pd

from crossground.errors import counted
from crossground.reporting.names import ranking_name
from crossground.reporting.tables.comparisons import RetrievalResults
from crossground.reporting.tables.text_table import percent
from crossground.reporting.verdicts.wording import NO_HELP, joined, judged
from crossground.retrieval.evaluation.comparisons import CHOSEN, zero_shot_matcher
from crossground.specs.parts import BASELINE

GOALS = {
    "pair": ("recall_at_1", "each query's own partner"),
    "class": ("map", "items of the query's class"),
}
METRICS = {"map": "mAP", "recall_at_1": "Recall@1"}
NO_BASELINE = (
    "There is no zero-shot baseline, since the image and text features do not come from one "
    "dual encoder."
)


def retrieval_verdict(results: RetrievalResults, runs: list[Mapping[str, Any]]) -> str:
    """Says, for each run, what validation chose and how that did on the test split.

    A run has its `dataset`, `features` and `notes`. It may have its `model` folder, and the
    summary of its first `splits`.
    """
    blocks, metrics, choices = [], results.metrics, results.choices
    for run in runs:
        measured, chosen, compared = (
            table[(table["dataset"] == run["dataset"]) & (table["features"] == run["features"])]
            for table in (metrics, choices[choices["chosen"]], results.comparisons)
        )
        if len(chosen):
            blocks.append("\n  ".join(_retrieval_lines(run, measured, chosen, compared)))
    return joined(blocks, metrics)


def _retrieval_lines(
    run: Mapping[str, Any], metrics: pd.DataFrame, chosen: pd.DataFrame, comparisons: pd.DataFrame
) -> Iterator[str]:
    goal, wanted = GOALS[metrics["relevance"].iloc[0]]
    first = metrics[(metrics["metric"] == "map") & (metrics["seed"] == chosen["seed"].iloc[0])]
    size = f"among {first['n'].min():,} test pictures"
    yield f"{run['dataset']}, {run['features']} features: finding {wanted}, {size}"
    if splits := run.get("splits"):
        yield from splits.lines()
    names = [ranking_name(row.matcher, row.reranker) for row in chosen.itertuples()]
    yield _choice(names)
    zero_shot = ranking_name(zero_shot_matcher(), BASELINE)
    against = comparisons[
        (comparisons["matcher"] == CHOSEN)
        & (comparisons["baseline_matcher"] == zero_shot_matcher())
    ].set_index("metric")
    of_chosen = metrics.merge(chosen[["matcher", "reranker", "seed"]])
    tested = of_chosen.groupby("metric")["value"].mean()
    for metric in dict.fromkeys([goal, "recall_at_1"]):
        if metric in tested.index:
            is_compared = metric in against.index and set(names) != {zero_shot}
            yield _score(metric, tested, against.loc[metric] if is_compared else None)
    if against.empty:
        yield NO_BASELINE
    elif names[0] == zero_shot:
        yield NO_HELP
    yield from run["notes"]
    if run["model"]:
        exported = names[0] if len(set(names)) == 1 else f"{names[0]}, the first split's choice,"
        yield f"Exported {exported} to {run['model']}"
        yield f'Next: crossground search "a few words" --model {shlex.quote(run["model"])}'


def _choice(names: list[str]) -> str:
    counts = Counter(names)
    if len(names) == 1:
        return f"Best on validation is {names[0]}."
    if len(counts) == 1:
        return f"Best on validation is {names[0]}, on all {len(names)} splits."
    listed = "; ".join(
        f"{name} on {counted(count, 'split')}" for name, count in counts.most_common()
    )
    return f"Best on validation is {listed}. Each split is tested with the ranking that it chose."


def _score(metric: str, tested: pd.Series, comparison: pd.Series | None) -> str:
    if comparison is None:
        line = f"Test {METRICS[metric]} is {percent(tested[metric])}."
    else:
        line = (
            f"Test {METRICS[metric]} is {percent(comparison['value'])}, against the zero-shot "
            f"model's {percent(comparison['baseline_value'])}. "
            f"The difference is {judged(comparison)}."
        )
    if (chance := f"{metric}_by_chance") in tested.index:
        line += f" The level of chance is {percent(tested[chance])}."
    return line
