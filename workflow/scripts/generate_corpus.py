from pathlib import Path

from crossground.demo.corpus import generate_corpus
from crossground.pipeline.jobs.job import job

with job(globals()) as rule:
    generate_corpus(Path(rule.output[0]), **rule.params.settings)
