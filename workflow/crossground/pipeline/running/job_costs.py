"""What each of a run's jobs is expected to take, for the display."""

from typing import Any

from crossground.pipeline.checks.duration import work_by_run
from crossground.pipeline.plans.plan import Plan
from snakemake_logger_plugin_crossground.job_progress import PlannedJob

JOB_SECONDS = 4.0  # of a job whose work is too small to have been measured


def planned_jobs(dag: Any, plan: Plan) -> dict[int, PlannedJob]:
    """The jobs that will run and make something, by Snakemake's numbers for them."""
    by_run, planned = work_by_run(plan.sources), {}
    for job in dag.needrun_jobs():
        if not job.output:
            continue
        dataset, features, matcher = (
            job.wildcards_dict.get(key, "") for key in ("dataset", "features", "matcher")
        )
        seconds = JOB_SECONDS
        if work := by_run.get((dataset, features), {}).get(job.name):
            seconds = max(seconds, work.job_seconds(plan.sources.choices.gpu, plan.config.threads))
        planned[job.jobid] = PlannedJob(job.name, (job.name, dataset, features, matcher), seconds)
    return planned
