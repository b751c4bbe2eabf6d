from crossground.data.splits import SPLIT, split_samples
from crossground.data.tables import RetrievalTables
from crossground.pipeline.job import job
from crossground.store.tables import write_table

with job(globals()) as rule:
    tables = RetrievalTables.read(rule.input.images, rule.input.texts)
    split = split_samples(tables, int(rule.wildcards.seed), **rule.params.settings)
    write_table(rule.output[0], split, SPLIT)
