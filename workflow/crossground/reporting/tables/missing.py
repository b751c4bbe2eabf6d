"""Tells the reader of a table or the report what a run lacks, and how to complete it."""

from collections.abc import Mapping
from typing import Any

from matplotlib.figure import Figure

from crossground.reporting.figures.style import note_figure
from crossground.reporting.tables.text_table import TextTable

COLUMNS = {"missing": "Missing", "step": "Failed step", "cause": "Cause", "log": "Log"}


def missing_tables(shortfall: Mapping[str, Any] | None) -> list[TextTable]:
    """Returns one table of what is missing, or none for a complete run."""
    if not shortfall:
        return []
    rows = [[" ".join(row[key].split()) for key in COLUMNS] for row in shortfall["failures"]]
    note = f"Once any failed step is fixed, this command completes the run: {shortfall['command']}"
    header = list(COLUMNS.values())
    return [TextTable("This run is incomplete", note, header, rows, len(header), name="missing")]


def empty_figure() -> Figure:
    return note_figure("No experiment of this track finished")
