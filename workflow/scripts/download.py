import sys
from pathlib import Path

from crossground.pipeline.jobs.job import job
from crossground.sources.download import download

with job(globals()) as rule:
    source = rule.params.source
    if source["notice"]:
        print(f"\n{source['notice']}\n", file=sys.stderr)
    download(source["urls"], Path(rule.output[0]), source["sha256"])
