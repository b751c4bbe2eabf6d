from pathlib import Path

from crossground.localization.evaluation.diagnostics import (
    DIAGNOSTICS,
    frame_of,
    possessive_counts,
    training_rows,
)
from crossground.pipeline.job import job
from crossground.store.arrays import array_notes
from crossground.store.tables import read_table, write_table

with job(globals()) as rule:
    tables = (read_table(rule.input[name]) for name in ("images", "phrases", "relations"))
    rows = [*possessive_counts(*tables), *read_table(rule.input.solvers).to_dict("records")]
    for path in rule.input.models:
        method = Path(path).stem.removesuffix("-main").replace("-", "_")
        rows += [row | {"method": method} for row in training_rows(array_notes(path))]
    write_table(rule.output[0], frame_of(rows).assign(**rule.wildcards), DIAGNOSTICS)
