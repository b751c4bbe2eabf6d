from crossground.pipeline.job import is_generated, job
from crossground.retrieval.evaluation.queries import QUERIES, SPECIFICITY
from crossground.retrieval.evaluation.summary import (
    METRICS,
    TABLE,
    retrieval_metrics,
    retrieval_table,
)
from crossground.store.tables import read_tables, write_table

with job(globals()) as rule:
    queries, flags = (
        read_tables(rule.input.queries, QUERIES),
        {"generated_data": is_generated(rule)},
    )
    write_table(rule.output.metrics, retrieval_metrics(queries).assign(**flags), METRICS)
    write_table(rule.output.table, retrieval_table(queries).assign(**flags), TABLE)
    write_table(rule.output.queries, queries, QUERIES)
    write_table(rule.output.specificity, read_tables(rule.input.specificity), SPECIFICITY)
