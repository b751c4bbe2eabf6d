from pathlib import Path

from crossground.localization.evaluation.diagnostics import (
    DIAGNOSTICS,
    best_stage,
    frame_of,
    possessive_counts,
    training_rows,
)
from crossground.pipeline.jobs.job import job
from crossground.specs.experiments import REPEAT, STAGES
from crossground.store.arrays import array_notes
from crossground.store.tables import read_table, write_table

with job(globals()) as rule:
    tables = (read_table(rule.input[name]) for name in ("images", "phrases", "relations"))
    rows = [*possessive_counts(*tables), *read_table(rule.input.solvers).to_dict("records")]
    notes = {
        Path(path).stem.removesuffix("-main").replace("-", "_"): array_notes(path)
        for path in rule.input.models
        if REPEAT not in Path(path).stem
    }
    rows += [
        row | {"method": method}
        for method, trained in notes.items()
        for row in training_rows(trained)
    ]
    chosen = STAGES[best_stage([notes[stage] for stage in STAGES])]
    exported = notes[chosen]
    rows.append(
        {
            "method": chosen,
            "split": "val",
            "metric": "exported",
            "step": exported["epoch"],
            "value": exported["validation_accuracy"],
        }
    )
    write_table(rule.output[0], frame_of(rows).assign(**rule.wildcards), DIAGNOSTICS)
