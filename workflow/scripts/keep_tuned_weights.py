from pathlib import Path

from crossground.pipeline.jobs.job import job
from crossground.store.atomic import atomic
from crossground.store.large_files import place_file

with job(globals()) as rule, atomic(rule.output[0]) as scratch:
    place_file(Path(rule.input[0]), scratch, immutable=True)
