from crossground.data.tables import RetrievalTables
from crossground.pipeline.jobs.job import is_generated, job
from crossground.reporting.figures.retrieval import class_figure, gains_figure
from crossground.reporting.figures.retrieval_examples import rank_changes, specificity_examples
from crossground.reporting.figures.style import save_figure
from crossground.store.tables import read_tables

with job(globals()) as rule:
    tables, run = (
        RetrievalTables.read(rule.input.images, rule.input.texts),
        ", ".join(rule.wildcards),
    )
    queries, specificity = read_tables(rule.input.queries), read_tables(rule.input.specificity)
    save_figure(
        rule.output.specificity_examples,
        specificity_examples(specificity, tables, run),
        is_generated(rule),
    )
    save_figure(rule.output.gains, gains_figure(queries, run), is_generated(rule))
    save_figure(
        rule.output.specificity_by_class, class_figure(specificity, run), is_generated(rule)
    )
    save_figure(rule.output.rank_changes, rank_changes(queries, tables, run), is_generated(rule))
