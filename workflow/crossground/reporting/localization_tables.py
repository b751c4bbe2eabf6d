"""Tables 1 to 3 of Structured Matching, with the protocols and the paired gains."""

from collections.abc import Iterator

import pandas as pd

from crossground.reporting import published
from crossground.reporting.names import GENERATED, METHODS, in_order, method_name
from crossground.reporting.tables import Table, interval, percent

COLUMNS = {
    ("merged", "all"): "All phrases",
    ("merged", "pc"): "PC phrases",
    ("any_box", "all"): "Any box",
    ("paper", "all"): "Paper's count",
}
PAPER_NOTE = (
    "Paper rows are on the whole test split; a subset's figures are not comparable with them."
)
PC_NOTE = "PC phrases are those in a possessive relation, as in 'a man' and 'his hat'."


def localization_tables(metrics: pd.DataFrame, gains: pd.DataFrame) -> Iterator[Table]:
    for (dataset, features), own in metrics.groupby(["dataset", "features"]):
        title, generated = f"{dataset}, {features} features", own["generated_data"].any()
        paper = dataset == "flickr30k" and not generated
        note = f"{GENERATED} " if generated else f"{PAPER_NOTE} " * paper
        note += "Coreferent phrases were grouped by the annotated chains. " * bool(
            own["uses_annotated_chains"].any()
        )
        yield _accuracies(f"Accuracy in %: {title}", note + PC_NOTE, own, COLUMNS, paper)
        if types := sorted(set(own["subset"]) - {"all", "pc"}):
            columns = {("merged", name): name for name in types}
            table = _accuracies(
                f"Accuracy in % by type: {title}", f"{note}Merged boxes.", own, columns, paper
            )
            table.main = False
            yield table
        paired = gains.query(
            "dataset == @dataset and features == @features and protocol == 'merged'"
        )
        rows = []
        for (method, baseline), pair in paired.groupby(["method", "baseline"], sort=False):
            cells = {row.subset: interval(row.gain, row.low, row.high) for row in pair.itertuples()}
            rows.append(
                [method_name(method), method_name(baseline), cells["all"], cells.get("pc", "")]
            )
        header = ["Method", "Against", "All phrases", "PC phrases"]
        method = (
            f"{GENERATED} " * bool(generated)
            + "Paired 95% bootstrap intervals, resampled by image."
        )
        yield Table(f"Gain in accuracy: {title}", method, header, rows, 2, False)


def _accuracies(
    title: str, note: str, metrics: pd.DataFrame, columns: dict[tuple[str, str], str], paper: bool
) -> Table:
    values = metrics.set_index(["method", "protocol", "subset"])["value"].to_dict()
    counts = metrics.set_index(["protocol", "subset"])["n"].to_dict()
    rows = [
        [method_name(method), *(percent(values.get((method, *column))) for column in columns)]
        for method in in_order(metrics["method"], METHODS)
    ]
    rows.append(["Phrases", *(f"{counts.get(column, 0):,}" for column in columns)])
    for method, figures in published.LOCALIZATION.items() if paper else ():
        shown = (
            figures.get(subset) if protocol != "any_box" else None for protocol, subset in columns
        )
        rows.append([f"Paper: {method_name(method)}", *(f"{f:.1f}" if f else "" for f in shown)])
    return Table(title, note, ["Method", *columns.values()], rows)
