from crossground.pipeline.jobs.job import job
from crossground.pipeline.jobs.reading import read_and_watch

with job(globals()) as rule:
    made = rule.output
    read_and_watch(rule).write(made.images, made.sentences, made.phrases, made.corpus)
