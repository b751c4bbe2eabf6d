from pathlib import Path

from crossground.pipeline.jobs.job import job
from crossground.sources.pascal_images import download_images

with job(globals()) as rule:
    source = rule.params.source
    download_images(Path(rule.input.page), source["urls"], Path(rule.output[0]), source["sha256"])
