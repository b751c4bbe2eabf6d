from crossground.pipeline.jobs.job import is_generated, job
from crossground.reporting.figures.localization import panel_figure, training_figure
from crossground.reporting.figures.style import save_figure
from crossground.store.tables import read_table

with job(globals()) as rule:
    tables = {name: read_table(path) for name, path in rule.input.items()}
    run = ", ".join(rule.wildcards)
    tables["hits"] = tables["hits"].query("repeat == 0")
    save_figure(
        rule.output.training, training_figure(tables.pop("diagnostics"), run), is_generated(rule)
    )
    save_figure(
        rule.output.successes, panel_figure(tables, run, successes=True), is_generated(rule)
    )
    save_figure(
        rule.output.failures, panel_figure(tables, run, successes=False), is_generated(rule)
    )
