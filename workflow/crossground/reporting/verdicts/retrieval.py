"""The verdict on a retrieval run."""

import shlex
from collections import Counter
from collections.abc import Iterator, Mapping
from typing import Any

import pandas as pd

from crossground.reporting.comparison_tables import RetrievalResults
from crossground.reporting.names import ranking_name
from crossground.reporting.tables import percent
from crossground.reporting.verdicts.wording import NO_HELP, joined, judged
from crossground.retrieval.evaluation.comparisons import CHOSEN, plain_matcher
from crossground.specs.parts import BASELINE

GOALS = {"pair": ("recall_at_1", "the very item"), "class": ("map", "items of the query's class")}
METRICS = {"map": "mAP", "recall_at_1": "Recall@1"}


def retrieval_verdict(
    results: RetrievalResults,
    runs: list[Mapping[str, Any]],
) -> str:
    """Each run has its `dataset`, `features` and `notes`, and its `model` folder if any."""
    blocks, metrics, choices = [], results.metrics, results.choices
    for run in runs:
        own = [
            table[(table["dataset"] == run["dataset"]) & (table["features"] == run["features"])]
            for table in (metrics, choices[choices["chosen"]], results.comparisons)
        ]
        if len(own[1]):
            blocks.append("\n  ".join(_retrieval_lines(run, *own)))
    return joined(blocks, metrics)


def _retrieval_lines(
    run: Mapping[str, Any], metrics: pd.DataFrame, chosen: pd.DataFrame, comparisons: pd.DataFrame
) -> Iterator[str]:
    goal, wanted = GOALS[metrics["relevance"].iloc[0]]
    first = metrics[(metrics["metric"] == "map") & (metrics["seed"] == metrics["seed"].iloc[0])]
    size = f"among {first['n'].min():,} test pictures"
    yield f"{run['dataset']}, {run['features']} features: finding {wanted}, {size}"
    names = [ranking_name(row.matcher, row.reranker) for row in chosen.itertuples()]
    if len(counts := Counter(names)) == 1:
        yield f"Best on validation: {names[0]}{f', on all {len(names)} splits' * (len(names) > 1)}."
    else:
        listed = "; ".join(f"{name} on {count}" for name, count in counts.most_common())
        yield f"Best on validation, of {len(names)} splits: {listed}. Each tests its own choice."
    against = comparisons[
        (comparisons["matcher"] == CHOSEN) & (comparisons["baseline_matcher"] == plain_matcher())
    ].set_index("metric")
    tested = (
        metrics.merge(chosen[["matcher", "reranker", "seed"]]).groupby("metric")["value"].mean()
    )
    for metric in [own for own in dict.fromkeys([goal, "recall_at_1"]) if own in tested.index]:
        line = f"Test {METRICS[metric]} {percent(tested[metric])}"
        if metric in against.index and set(names) != {ranking_name(plain_matcher(), BASELINE)}:
            row = against.loc[metric]
            line = f"Test {METRICS[metric]} {percent(row['value'])}, against the plain model's "
            line += f"{percent(row['baseline_value'])}: {judged(row)}"
        yield f"{line}."
    if against.empty:
        yield "No one pretrained model made both kinds of features, so none is compared."
    elif (chosen["matcher"].iloc[0], chosen["reranker"].iloc[0]) == (plain_matcher(), BASELINE):
        yield NO_HELP
    yield from run["notes"]
    if run["model"]:
        which = ", the first split's choice," * (len(counts) > 1)
        yield f"Exported {names[0]}{which} to {run['model']}"
        model = shlex.quote(run["model"])
        yield f'Next: crossground search "a few words" --gallery all --model {model}'
