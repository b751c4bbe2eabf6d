from crossground.atomic import write_text
from crossground.datasets.tables import RetrievalTables
from crossground.job import job
from crossground.reporting.rating_page import rating_page
from crossground.retrieval.human_study import PAIRS, draw_pairs
from crossground.storage import read_table, write_table

with job(globals()) as rule:
    tables = RetrievalTables.read(rule.input.images, rule.input.texts)
    pairs = draw_pairs(tables, read_table(rule.input.split), rule.params.seed)
    write_table(rule.output.pairs, pairs, PAIRS)
    write_text(rule.output.page, rating_page(pairs, tables))
