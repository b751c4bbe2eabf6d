"""The plan for fetching and reading data."""

from pathlib import Path
from typing import Any

from crossground.pipeline.plans.plan import Job, Plan
from crossground.pipeline.reruns.code import code_fingerprint
from crossground.specs.experiments import format_of
from crossground.specs.part_settings import RetrievalData
from crossground.specs.parts import Form


class FetchPlan:
    def __init__(self, plan: Plan) -> None:
        self.plan, self.sources = plan, plan.sources
        self.corpus = [plan.paths.corpus] if plan.sources.generated else []
        self.generated = plan.config.generated and plan.config.generated.as_dict()

    def mirrors(self, job: Job) -> dict[str, Any]:
        return self.sources.mirrors(f"{job['name']}/{job['file']}")

    def model(self, job: Job) -> str:
        return self.sources.model_source(job["name"])

    def model_contents(self, job: Job) -> str | None:
        """A digest of the model's files if they are the user's own."""
        source = self.model(job)
        return self.sources.contents([source]) if Path(source).is_dir() else None

    def archive(self, job: Job) -> str:
        return self.plan.timeless(self.sources.archives[job["name"]])

    def archive_contents(self, job: Job) -> str | None:
        return self.sources.contents([self.sources.archives[job["name"]]])


class ReaderPlan:
    def __init__(self, plan: Plan, form: Form) -> None:
        self.plan, self.form = plan, form

    def roots(self, job: Job) -> list[str]:
        return list(map(self.plan.timeless, self.plan.sources.roots(job["dataset"], self.form)))

    def settings(self, job: Job) -> dict[str, object]:
        return self.plan.config.datasets[job["dataset"]].for_reader()

    def contents(self, job: Job) -> str | None:
        return self.plan.sources.root_contents(job["dataset"], self.form)

    def split(self, job: Job) -> dict[str, Any]:
        data = self.plan.config.datasets[job["dataset"]]
        assert isinstance(data, RetrievalData)
        return data.split.as_dict()

    def code(self, script: str) -> Any:
        config = self.plan.config
        return lambda job: code_fingerprint(script, *format_of(config, job["dataset"]).modules)
