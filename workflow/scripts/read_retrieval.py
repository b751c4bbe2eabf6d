from crossground.pipeline.job import job
from crossground.pipeline.reading import read_and_watch

with job(globals()) as rule:
    read_and_watch(rule).write(rule.output.images, rule.output.texts)
