"""The plan for the report page."""

from typing import Any

from crossground.pipeline.plans.localization import LocalizationPlan
from crossground.pipeline.plans.plan import Job, fill, for_runs
from crossground.pipeline.plans.retrieval import RetrievalPlan

# These can change with no rerun.
NOT_SHOWN = {
    "downloads",
    "feature_store",
    "device",
    "gpu_partition",
    "batch_size",
    "threads",
    "long_job_threads",
}


class ReportPlan:
    def __init__(self, retrieval: RetrievalPlan, localization: LocalizationPlan) -> None:
        self.plan, self.retrieval, self.localization = retrieval.plan, retrieval, localization

    def files(self, job: Job) -> dict[str, list[str]]:
        plan, data = (
            self.plan,
            for_runs(self.plan.paths.scenes.values(), self.localization.all_runs),
        )
        for run in self.retrieval.runs:
            data += fill(plan.paths.samples.values(), run.names, form=[run.form])
        built = plan.finished(self.retrieval.targets() + self.localization.targets())
        tables = [path for path in built if path.endswith(".parquet")]
        return {
            "figures": [path for path in built if path.endswith(".png")],
            "verdicts": [path for path in built if path.endswith(".txt")],
            "tables": tables + plan.finished(sorted(set(data))),
        }

    def config(self, job: Job) -> dict[str, Any]:
        """The config without what this run does not use."""
        shown = self.plan.config.model_dump(mode="json", exclude=NOT_SHOWN)
        runs = [*self.retrieval.runs, *self.localization.all_runs]
        for section, key in (("datasets", "dataset"), ("features", "features")):
            used = {run.names[key] for run in runs}
            shown[section] = {name: entry for name, entry in shown[section].items() if name in used}
        return shown
