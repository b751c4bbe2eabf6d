from crossground.datasets.for_rule import read_and_watch
from crossground.job import job

with job(globals()) as rule:
    read_and_watch(rule).write(**rule.output)
