"""What each of a run's jobs is expected to take, for the display."""

from functools import cache
from typing import Any

from crossground.pipeline.checks.needs import encoding_seconds, image_count
from crossground.pipeline.job_progress import PlannedJob
from crossground.pipeline.plan import Plan
from crossground.specs.catalogue import ROLES

ROLE_OF = {"propose_regions" if role == "proposals" else f"encode_{role}": role for role in ROLES}
JOB_SECONDS = 4.0


def planned_jobs(dag: Any, plan: Plan) -> dict[int, PlannedJob]:
    """The jobs that will run and make something, by Snakemake's numbers for them."""

    @cache
    def seconds(rule: str, dataset: str, features: str, sharded: bool) -> float:
        if rule not in ROLE_OF:
            return JOB_SECONDS
        run = plan.run({"dataset": dataset, "features": features})
        whole = encoding_seconds(run, ROLE_OF[rule], image_count(run) or 0)
        return 2 * JOB_SECONDS + whole / (plan.shard_count(run.names) if sharded else 1)

    planned = {}
    for job in dag.needrun_jobs():
        if job.output:
            wildcards = job.wildcards_dict
            dataset, features, matcher = (
                wildcards.get(key, "") for key in ("dataset", "features", "matcher")
            )
            expected = seconds(job.name, dataset, features, "shard" in wildcards)
            planned[job.jobid] = PlannedJob(
                job.name, (job.name, dataset, features, matcher), expected
            )
    return planned
