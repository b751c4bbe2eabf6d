from crossground.pipeline.job import job
from crossground.pipeline.reading import read_and_watch

with job(globals()) as rule:
    made = rule.output
    read_and_watch(rule).write(made.images, made.sentences, made.phrases, made.corpus)
