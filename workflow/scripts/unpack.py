from pathlib import Path

from crossground.pipeline.jobs.job import job
from crossground.sources.unpack import unpack

with job(globals()) as rule:
    unpack(Path(rule.input[0]), Path(rule.output[0]), rule.config["max_unpacked_gb"])
