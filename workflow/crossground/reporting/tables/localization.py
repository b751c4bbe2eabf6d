"""Makes Tables 1 to 3 of Structured Matching, with the protocols and the paired gains."""

from collections.abc import Iterator
from dataclasses import replace

import pandas as pd

from crossground.localization.detection.summary import CHOSEN, ZERO_SHOT
from crossground.reporting.names import (
    GENERATED,
    METHODS,
    UNSEEN_NOTE,
    UNTUNED_NOTE,
    generated_note,
    in_order,
    is_untuned,
    method_name,
)
from crossground.reporting.tables import published
from crossground.reporting.tables.comparisons import BOLD
from crossground.reporting.tables.text_table import PAPER, TextTable, interval, percent

COLUMNS = {
    ("merged", "all"): "All phrases",
    ("merged", "pc"): "PC phrases",
    ("any_box", "all"): "Any box",
    ("paper", "all"): "Paper's count",
}
PAPER_NOTE = (
    "Paper rows are from the tables of Wang et al., on the whole test split; a subset's figures "
    "are not comparable with them. Those marked later appeared after that paper was submitted."
)
CHAINS_NOTE = "Coreferent phrases were grouped by the annotated chains."
ONE_SEED_NOTE = " They leave out the noise of training; `localization.seeds` adds it."
PC_NOTE = "PC phrases are those in a possessive relation, as in 'a man' and 'his hat'."
PHRASE_MEASURES = {
    "accuracy": "Accuracy",
    "recall_at_5": "Recall@5",
    "recall_at_10": "Recall@10",
    "accuracy_at_25": "IoU 0.25",
    "accuracy_at_75": "IoU 0.75",
    "accuracy_at_90": "IoU 0.9",
    "pointing": "Pointing",
}
OTHERS_NOTE = (
    "The true boxes of a phrase are merged. Accuracy and recall ask for an overlap (IoU) of a "
    "half; pointing asks that the box's centre lies in the true box."
)
MEASURES, DETECTORS = (
    {"ap50": "AP50", "ap": "AP", "f1": "F1"},
    {ZERO_SHOT: "zero-shot", CHOSEN: "exported"},
)
DETECTION_NOTE = (
    "Average precision follows COCO's rules: AP50 asks for an overlap (IoU) of a half, and AP is "
    "the mean from there to 0.95. F1 counts only the boxes above the default threshold. "
    "Bold marks the better of the two detectors."
)


def localization_tables(metrics: pd.DataFrame, gains: pd.DataFrame) -> Iterator[TextTable]:
    for (dataset, features), measured in metrics.groupby(["dataset", "features"]):
        run = measured[measured["metric"] == "accuracy"]
        title = f"{dataset}, {features} features{', untuned' if is_untuned(run) else ''}"
        folder = f"{dataset}/{features}"
        generated, seeds = run["generated_data"].any(), run["seeds"].max()
        paper = dataset == "flickr30k" and not generated
        applies = {
            GENERATED: generated,
            PAPER_NOTE: paper,
            UNTUNED_NOTE: is_untuned(run),
            CHAINS_NOTE: run["uses_annotated_chains"].any(),
            UNSEEN_NOTE: run["uses_unseen_boxes"].any(),
            f"Mean ± standard deviation over {seeds} training seeds.": seeds > 1,
        }
        note = "".join(f"{sentence} " for sentence in applies if applies[sentence])
        columns = {
            key: name
            for key, name in COLUMNS.items()
            if dataset == "flickr30k" or key[0] != "paper"
        }
        table = _accuracies(f"Accuracy in %: {title}", note + PC_NOTE, run, columns, paper)
        yield replace(table, name=f"{folder}/accuracy")
        if types := sorted(set(run["subset"]) - {"all", "pc"}):
            columns = {("merged", name): name for name in types}
            table = _accuracies(
                f"Accuracy in % by type: {title}",
                f"{note}The true boxes of a phrase are merged.",
                run,
                columns,
                paper,
            )
            yield replace(table, main=False, name=f"{folder}/accuracy_by_type")
        if len(measured) > len(run):
            table = _other_measures(f"Other measures in %: {title}", note + OTHERS_NOTE, measured)
            yield replace(table, name=f"{folder}/other_measures")
        paired = gains.query("dataset == @dataset and features == @features")
        rows = []
        for (method, baseline), pair in paired.groupby(["method", "baseline"], sort=False):
            cells = {
                (row.protocol, row.subset): interval(row.gain, row.low, row.high)
                for row in pair.itertuples()
            }
            rows.append(
                [
                    method_name(method),
                    method_name(baseline),
                    *(cells.get(key, "") for key in list(COLUMNS)[:3]),
                ]
            )
        header = ["Method", "Against", *list(COLUMNS.values())[:3]]
        method = (
            generated_note(generated)
            + "Brackets hold paired 95% bootstrap confidence intervals over images."
            + (" They include the spread over training seeds." if seeds > 1 else ONE_SEED_NOTE)
        )
        yield TextTable(
            f"Gain in accuracy: {title}", method, header, rows, 2, False, f"{folder}/gains"
        )


def _accuracies(
    title: str, note: str, metrics: pd.DataFrame, columns: dict[tuple[str, str], str], paper: bool
) -> TextTable:
    values = {
        (r.method, r.protocol, r.subset): percent(r.value, r.sd) for r in metrics.itertuples()
    }
    counts = metrics.set_index(["protocol", "subset"])["n"].to_dict()
    methods = in_order(metrics["method"], METHODS)
    rows = [
        [method_name(method), *(values.get((method, *column), "") for column in columns)]
        for method in methods
    ]
    rows.append(["Phrases", *(f"{counts.get(column, 0):,}" for column in columns)])
    papers = {method_name(method): figures for method, figures in published.LOCALIZATION.items()}
    for name, figures in (published.PRIOR_WORK | papers).items() if paper else ():
        shown = [
            figures.get(subset) if protocol != "any_box" else None for protocol, subset in columns
        ]
        if any(shown):
            rows.append([PAPER + name, *(f"{f:.1f}" if f else "" for f in shown)])
    return _marked(TextTable(title, note, ["Method", *columns.values()], rows), methods)


def _marked(table: TextTable, methods: list[str]) -> TextTable:
    """The upper bound reads the true boxes, so it is no rival."""
    table.mark_columns([row for row, method in enumerate(methods) if method != "upper_bound"])
    return replace(table, note=f"{table.note} {BOLD.removesuffix('.')}, of this run's methods.")


def _other_measures(title: str, note: str, metrics: pd.DataFrame) -> TextTable:
    overall = metrics.query("protocol == 'merged' and subset == 'all'")
    values = {(row.method, row.metric): percent(row.value, row.sd) for row in overall.itertuples()}
    methods = in_order(overall["method"], METHODS)
    rows = [
        [method_name(method), *(values.get((method, metric), "") for metric in PHRASE_MEASURES)]
        for method in methods
    ]
    header = ["Method", *PHRASE_MEASURES.values()]
    return _marked(TextTable(title, note, header, rows, main=False), methods)


def detection_tables(metrics: pd.DataFrame) -> Iterator[TextTable]:
    metrics = metrics[metrics["metric"].isin(MEASURES)]
    for (dataset, features), run in metrics.fillna({"name": ""}).groupby(["dataset", "features"]):
        values = run.set_index(["name", "metric", "method"])["value"]
        rows = [
            [name or "All classes", f"{count:,}"]
            + [percent(values[name, metric, method]) for metric in MEASURES for method in DETECTORS]
            for name, count in run.groupby("name")["n"].first().items()
        ]
        header = [
            f"{measure}, {word}" for measure in MEASURES.values() for word in DETECTORS.values()
        ]
        note = generated_note(run["generated_data"].any()) + DETECTION_NOTE
        table = TextTable(
            f"Detection in %: {dataset}, {features} features",
            note,
            ["Class", "Test boxes", *header],
            rows,
            name=f"{dataset}/{features}/detection",
        )
        for row in range(len(rows)):
            for first in range(2, len(table.header), len(DETECTORS)):
                table.mark_best([row], range(first, first + len(DETECTORS)))
        yield table
