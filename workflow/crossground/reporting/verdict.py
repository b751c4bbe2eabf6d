"""The few lines that a run ends with, and that its report opens with."""

import shlex
from collections import Counter
from collections.abc import Iterator, Mapping
from typing import Any

import pandas as pd

from crossground.localization.detection.summary import UNTESTED
from crossground.reporting.comparison_tables import RetrievalResults
from crossground.reporting.names import GENERATED, UNSEEN_NOTE, method_name, ranking_name
from crossground.reporting.tables import interval, percent
from crossground.retrieval.evaluation.comparisons import CHOSEN, plain_matcher
from crossground.specs.experiments import STAGES
from crossground.specs.parts import BASELINE

GOALS = {"pair": ("recall_at_1", "the very item"), "class": ("map", "items of the query's class")}
NO_HELP = "Training did not help on validation, so the plain model stays."
ENOUGH_BOXES = 50
FEW_BOXES = "So few boxes give only a rough figure. Box more photos to judge, and to train, better."
PROTOCOLS, UNTRAINED = {"merged": "merged boxes", "any_box": "any box"}, ("cca", "zero_shot")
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
    return _joined(blocks, metrics)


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
            line += f"{percent(row['baseline_value'])}: {_judged(row)}"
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


def localization_verdict(
    metrics: pd.DataFrame, gains: pd.DataFrame, diagnostics: pd.DataFrame, models: Mapping[str, str]
) -> str:
    """`models` has the folder that was exported for each "dataset/features"."""
    blocks = []
    for best in diagnostics.query("metric == 'exported'").itertuples():
        cell = {name: getattr(best, name) for name in ("dataset", "features", "method")}
        chosen = pd.DataFrame([cell | {"subset": "all"}])
        own, gained = (table.merge(chosen) for table in (metrics, gains))
        own = own.set_index("protocol")
        gained = gained[gained["baseline"].isin(UNTRAINED)]
        seeds = own["seeds"].iloc[0]
        name = f"{method_name(best.method)}, after epoch {best.step:.0f}"
        task = f"a box for each of {own['n']['merged']:,} test phrases"
        lines = [
            f"{best.dataset}, {best.features} features: {task}",
            f"Best on validation: {name}." if best.step or best.method != STAGES[0] else NO_HELP,
        ]
        for protocol, words in PROTOCOLS.items():
            gain = gained.set_index("protocol").loc[protocol]
            value = own["value"][protocol]
            plain = f"{percent(value - gain['gain'])} for {method_name(gain['baseline'])}"
            lines.append(
                f"Test accuracy on {words} {percent(value)}, against {plain}: {_judged(gain)}."
            )
        lines += [f"That is the mean of {seeds} training seeds."] * int(seeds > 1)
        lines += [UNSEEN_NOTE] * bool(own["uses_unseen_boxes"].any())
        lines += _exported(models, best, 'ground photo.jpg "a caption"')
        blocks.append("\n  ".join(lines))
    return _joined(blocks, metrics)


def detection_verdict(metrics: pd.DataFrame, models: Mapping[str, str]) -> str:
    blocks = []
    for _, row in metrics.dropna(subset="gain").iterrows():
        lines = [f"{row['dataset']}, {row['features']} features: finding {row['n']:,} test boxes"]
        lines.append("Best on validation: the trained detector." if row["trained"] else NO_HELP)
        plain = f", against the plain model's {percent(row['value'] - row['gain'])}: {_judged(row)}"
        lines.append(f"Test AP50 {percent(row['value'])}{plain * bool(row['trained'])}.")
        own = metrics.merge(pd.DataFrame([row[["dataset", "features"]]]))
        if untested := list(own["name"][own["metric"] == UNTESTED]):
            lines.append(f"That leaves out the classes with no test box: {', '.join(untested)}.")
        lines += [FEW_BOXES] * bool(row["n"] < ENOUGH_BOXES)
        blocks.append("\n  ".join(lines + _exported(models, row, "label photos --out new.json")))
    return _joined(blocks, metrics)


def _exported(models: Mapping[str, str], run: Any, command: str) -> list[str]:
    model = models.get(f"{run.dataset}/{run.features}")
    return (
        [f"Exported it to {model}", f"Next: crossground {command} --model {shlex.quote(model)}"]
        if model
        else []
    )


def _judged(row: pd.Series) -> str:
    meaning = (
        "a gain beyond noise"
        if row["low"] > 0
        else "a loss beyond noise"
        if row["high"] < 0
        else "within noise"
    )
    return f"{interval(row['gain'], row['low'], row['high'])}, {meaning}"


def _joined(blocks: list[str], metrics: pd.DataFrame) -> str:
    return "".join(
        f"{block}\n" for block in [*[GENERATED] * bool(metrics["generated_data"].any()), *blocks]
    )
