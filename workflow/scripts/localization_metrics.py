from crossground.localization.evaluation import accuracy
from crossground.localization.evaluation.diagnostics import DIAGNOSTICS
from crossground.pipeline.job import is_generated, job
from crossground.store.tables import read_tables, write_table

with job(globals()) as rule:
    hits = read_tables(rule.input.hits, accuracy.HITS)
    flags = {
        "uses_annotated_chains": rule.params.grouping == "annotated_chains",
        "generated_data": is_generated(rule),
    }
    write_table(
        rule.output.metrics, accuracy.localization_metrics(hits).assign(**flags), accuracy.METRICS
    )
    write_table(
        rule.output.gains, accuracy.localization_gains(hits).assign(**flags), accuracy.GAINS
    )
    write_table(rule.output.hits, hits, accuracy.HITS)
    write_table(rule.output.predictions, read_tables(rule.input.predictions), accuracy.PREDICTIONS)
    write_table(rule.output.diagnostics, read_tables(rule.input.diagnostics), DIAGNOSTICS)
