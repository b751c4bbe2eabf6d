from crossground.data.tables import RetrievalTables
from crossground.pipeline.jobs.job import is_generated, job
from crossground.reporting.pages.rating import rating_page
from crossground.retrieval.studies.human_study import PAIRS, draw_pairs
from crossground.store.atomic import write_text
from crossground.store.tables import read_table, write_table

with job(globals()) as rule:
    tables = RetrievalTables.read(rule.input.images, rule.input.texts)
    pairs = draw_pairs(tables, read_table(rule.input.split), rule.params.seed)
    write_table(rule.output.pairs, pairs, PAIRS)
    write_text(rule.output.page, rating_page(pairs, tables, is_generated(rule)))
