from crossground.pipeline.jobs.job import inputs_as, is_generated, job
from crossground.retrieval.evaluation.all_rows import ALL_ROWS, score_all_rows
from crossground.retrieval.loading import SampleFiles, load_collection
from crossground.store.tables import write_table

with job(globals()) as rule:
    samples = load_collection(inputs_as(SampleFiles, rule), None, **rule.params.task)
    scores = score_all_rows(samples).assign(**rule.wildcards, generated_data=is_generated(rule))
    write_table(rule.output[0], scores, ALL_ROWS)
