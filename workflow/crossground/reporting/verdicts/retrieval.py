"""Writes the verdict on a retrieval run."""

import os
import shlex
from collections import Counter
from collections.abc import Iterator, Mapping
from typing import Any

import pandas as pd

from crossground.errors import counted
from crossground.reporting.names import METRICS, ranking_name
from crossground.reporting.tables.comparisons import RetrievalResults
from crossground.reporting.tables.text_table import percent
from crossground.reporting.verdicts.classes import class_lines
from crossground.reporting.verdicts.wording import NO_HELP, joined, judged
from crossground.retrieval.evaluation.comparisons import (
    CHOSEN,
    zero_shot_matcher,
    zero_shot_ranking,
)
from crossground.specs.parts import BASELINE
from crossground.specs.plugin_files import VARIABLE

GOALS = {
    "pair": ("recall_at_1", "each query's own partner"),
    "class": ("map", "items of the query's class"),
}
NO_CLASSES = pd.DataFrame(columns=["dataset", "features"])
LEAST_DISTINCT = 0.9  # with a smaller share of distinct texts, Recall@1 says little
NO_BASELINE = (
    "There is no zero-shot baseline, since the image and text features do not come from one "
    "dual encoder."
)
ONLY_NORMALISED = (
    "No trained matcher won on validation. The normalised ranking is the zero-shot one, with lower "
    "scores for the items that are similar to every query."
)


def retrieval_verdict(
    results: RetrievalResults,
    runs: list[Mapping[str, Any]],
    class_metrics: pd.DataFrame = NO_CLASSES,
    class_queries: pd.DataFrame = NO_CLASSES,
) -> str:
    """Says, for each run and job, what validation chose and how that did on the test split.

    A run has its `dataset`, `features` and `notes`, and says whether its texts are `paired`. It may
    have its `model` folder, the files of its `plugins`, and the summary of its first `splits`.
    """
    blocks, metrics, choices = [], results.metrics, results.choices
    tables = metrics, choices[choices["chosen"]], results.comparisons, class_metrics, class_queries
    for run in runs:
        of_run = [
            table[(table["dataset"] == run["dataset"]) & (table["features"] == run["features"])]
            for table in tables
        ]
        if len(of_run[1]):
            blocks.append("\n  ".join(_run_lines(run, *of_run)))
    return joined(blocks, metrics)


def _run_lines(
    run: Mapping[str, Any],
    metrics: pd.DataFrame,
    chosen: pd.DataFrame,
    comparisons: pd.DataFrame,
    class_metrics: pd.DataFrame,
    class_queries: pd.DataFrame,
) -> Iterator[str]:
    # Where a text is only a class's name, the jobs on classes say all that there is to say.
    has_texts = class_metrics.empty or run["paired"]
    first = metrics[(metrics["metric"] == "map") & (metrics["seed"] == chosen["seed"].iloc[0])]
    goal = f"finding {GOALS[metrics['relevance'].iloc[0]][1]}" if has_texts else "classifying"
    size = f"among {first['n'].min():,} test pictures"
    yield f"{run['dataset']}, {run['features']} features: {goal}, {size}"
    if splits := run.get("splits"):
        yield from splits.lines()
    names = [ranking_name(row.matcher, row.reranker) for row in chosen.itertuples()]
    if has_texts:
        distinct = splits.distinct_texts if splits and not splits.published else 1.0
        yield from _text_lines(names, metrics, chosen, comparisons, distinct)
    if len(class_metrics):
        yield from class_lines(class_metrics, class_queries)
    yield from run["notes"]
    if not run["model"]:
        return
    model, program = shlex.quote(run["model"]), "crossground"
    if files := run.get("plugins"):
        program = f"{VARIABLE}={shlex.quote(os.pathsep.join(files))} {program}"
    if has_texts:
        whose = "" if len(set(names)) == 1 else "first split's "
        yield f"Exported the {whose}model ({names[0]}) to {run['model']}"
        yield f'Next: {program} search "a few words" --model {model}'
    else:
        yield f"Exported the model to {run['model']}"
    if len(class_metrics):
        start = "Or" if has_texts else "Next"
        yield f"{start}: {program} classify FOLDER --model {model} --out labels.csv"


def _text_lines(
    names: list[str],
    metrics: pd.DataFrame,
    chosen: pd.DataFrame,
    comparisons: pd.DataFrame,
    distinct: float,
) -> Iterator[str]:
    """The lines on searching between texts and pictures. `names` are the splits' rankings."""
    yield _choice(names)
    zero_shot = ranking_name(zero_shot_matcher(), BASELINE)
    compared = comparisons[comparisons["matcher"] == CHOSEN].set_index("metric")
    baselines = compared["baseline_matcher"] + "/" + compared["baseline_reranker"]
    against = compared[baselines == zero_shot_ranking()]
    others = compared[(baselines != zero_shot_ranking()) & (compared["baseline_matcher"] != CHOSEN)]
    of_chosen = metrics.merge(chosen[["matcher", "reranker", "seed"]])
    tested = of_chosen.groupby("metric")["value"].mean()
    shown = [GOALS[metrics["relevance"].iloc[0]][0], "recall_at_1"]
    for metric in dict.fromkeys(shown if distinct >= LEAST_DISTINCT else ["map"]):
        if metric in tested.index:
            is_compared = metric in against.index and set(names) != {zero_shot}
            yield _score(metric, tested, against.loc[metric] if is_compared else None)
        if metric in others.index:
            yield from _against_baseline(names, metric, others.loc[metric])
    if distinct < LEAST_DISTINCT and "recall_at_1" in tested.index:
        yield (
            f"Only {distinct:.0%} of the test texts are distinct, so Recall@1 is not shown: no "
            "model could tell which picture a shared text belongs to."
        )
    if against.empty:
        yield NO_BASELINE
    elif set(names) == {zero_shot}:
        yield NO_HELP
    elif set(chosen["matcher"]) == {zero_shot_matcher()}:
        yield ONLY_NORMALISED


def _against_baseline(names: list[str], metric: str, comparison: pd.Series) -> Iterator[str]:
    name = ranking_name(comparison["baseline_matcher"], comparison["baseline_reranker"])
    if set(names) != {name}:
        yield (
            f"The baseline ({name}) has {METRICS[metric]} {percent(comparison['baseline_value'])}. "
            f"The difference is {judged(comparison)}."
        )


def _choice(names: list[str]) -> str:
    counts = Counter(names)
    if len(names) == 1:
        return f"Best on validation is {names[0]}."
    if len(counts) == 1:
        return f"Best on validation is {names[0]}, on each of the {len(names)} splits."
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
