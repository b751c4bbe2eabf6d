from crossground.datasets.reading import read_dataset
from crossground.job import job

with job(globals()) as rule:
    read_dataset(rule.input, rule.params.settings).write(**rule.output)
