from pathlib import Path

from crossground.pipeline.jobs.job import job
from crossground.sources.models import fetch_model

with job(globals()) as rule:
    fetch_model(rule.params.source, Path(rule.output[0]), rule.config["feature_store"])
