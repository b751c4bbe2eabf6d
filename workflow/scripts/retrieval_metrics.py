from crossground.pipeline.job import is_generated, job
from crossground.retrieval.evaluation import comparisons, summary
from crossground.retrieval.evaluation.all_rows import ALL_ROWS
from crossground.retrieval.evaluation.queries import QUERIES, SPECIFICITY
from crossground.store.arrays import array_notes
from crossground.store.tables import read_tables, write_table

with job(globals()) as rule:
    queries = read_tables(rule.input.queries, QUERIES)
    choices = comparisons.choice_table(list(map(array_notes, rule.input.matchers)))
    tables = {
        "metrics": (summary.retrieval_metrics(queries), summary.METRICS),
        "table": (summary.retrieval_table(queries), summary.TABLE),
        "choices": (choices, comparisons.CHOICES),
        "comparisons": (comparisons.comparison_table(queries, choices), comparisons.COMPARISONS),
        "all_rows": (read_tables(rule.input.all_rows), ALL_ROWS),
        "queries": (queries, QUERIES),
        "specificity": (read_tables(rule.input.specificity), SPECIFICITY),
    }
    for name, (table, schema) in tables.items():
        write_table(rule.output[name], table.assign(generated_data=is_generated(rule)), schema)
