from crossground.pipeline.job import is_generated, job
from crossground.reporting.localization_figures import accuracy_figure
from crossground.reporting.localization_tables import localization_tables
from crossground.reporting.missing import empty_figure, missing_tables
from crossground.reporting.style import save_figure
from crossground.reporting.verdict import localization_verdict
from crossground.store.atomic import write_text
from crossground.store.tables import read_table

with job(globals()) as rule:
    metrics, gains = read_table(rule.input.metrics), read_table(rule.input.gains)
    tables = missing_tables(rule.params.missing)
    tables += localization_tables(metrics, gains)
    write_text(rule.output.verdict, localization_verdict(metrics, gains, rule.params.models))
    write_text(rule.output.markdown, "\n".join(table.markdown() for table in tables))
    write_text(rule.output.latex, "\n".join(table.latex() for table in tables))
    save_figure(
        rule.output.figure,
        accuracy_figure(metrics) if len(metrics) else empty_figure(),
        is_generated(rule),
    )
