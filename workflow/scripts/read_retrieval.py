from crossground.pipeline.jobs.job import job
from crossground.pipeline.jobs.reading import read_and_watch

with job(globals()) as rule:
    read_and_watch(rule).write(rule.output.images, rule.output.texts)
