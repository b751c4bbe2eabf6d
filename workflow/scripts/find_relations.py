from crossground.localization.language.relations import RELATIONS, relation_table
from crossground.pipeline.jobs.job import job
from crossground.store.tables import read_table, write_table

with job(globals()) as rule:
    relations = relation_table(read_table(rule.input.sentences), rule.input.corenlp or None)
    write_table(rule.output[0], relations, RELATIONS)
