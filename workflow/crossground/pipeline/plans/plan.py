"""What all stages' plans share. The Snakefile asks them for each job's inputs and parameters."""

from collections.abc import Callable, Iterable, Mapping
from itertools import product
from typing import Any

from crossground.pipeline.plans.sources import Sources
from crossground.pipeline.reruns.watch import watch_token
from crossground.pipeline.running.shortfall import PartialLayout, Shortfall
from crossground.specs.config import Config
from crossground.specs.experiments import Run, runs
from crossground.specs.parts import Track

Job = Mapping[str, Any]  # a job's wildcards


class Plan:
    """`as_input` marks a user's path for Snakemake, so that its time does not count."""

    def __init__(self, config: Config, as_input: Callable[[str], str]) -> None:
        self._as_input = as_input
        self.sources = Sources(config)
        self.config = config = self.sources.config  # with the plan's choices filled in
        self.shortfall = Shortfall.inherited()
        self.paths = self.sources.paths
        if self.shortfall.aside:
            self.paths = PartialLayout(config.name, config.resources_dir, self.sources.generated)
        for run in runs(config):
            self.sources.roots(run.dataset, run.form)  # a missing file is an error at once

    def run(self, job: Job) -> Run:
        return Run(self.config, job["dataset"], job["features"])

    def timeless(self, path: str) -> str:
        """The time of a user's file says nothing; a parameter of the rule follows its contents."""
        return path if self.paths.is_made(path) else self._as_input(path)

    def watched(self, output: str) -> Callable[[Job], str]:
        return lambda job: watch_token(output.format(**job), self.sources.store)

    def finished(self, paths: Iterable[str]) -> list[str]:
        """All of them, except when the results of an unfinished run are gathered."""
        missing = set(self.shortfall.files)
        return [path for path in paths if path not in missing]

    def exported(self, track: Track) -> dict[str, str]:
        """The model folder that is made for each "dataset/features"."""
        return {
            f"{run.dataset}/{run.features}": path.removesuffix("/model.json")
            for run in runs(self.config, track)
            if run.form == "raw"
            for path in self.finished(for_runs([self.paths.model_description(track)], [run]))
        }

    def shard_count(self, job: Job) -> int:
        return self.sources.choices.shard_count(self.run(job))

    def shards(self, role: str, job: Job) -> list[str]:
        return fill([self.paths.shard[role]], job, shard=range(self.shard_count(job)))


def fill(patterns: Iterable[str], job: Job, **choices: Iterable[Any]) -> list[str]:
    """Each pattern with the job's wildcards, and with each combination of the choices."""
    points = [dict(zip(choices, point, strict=True)) for point in product(*choices.values())]
    return [pattern.format(**{**job, **point}) for pattern in patterns for point in points]


def filled(patterns: Mapping[str, str], job: Job, **values: Any) -> dict[str, str]:
    return {name: pattern.format(**{**job, **values}) for name, pattern in patterns.items()}


def for_runs(patterns: Iterable[str], these: Iterable[Run]) -> list[str]:
    listed = list(patterns)
    return [path for run in these for path in fill(listed, run.names)]


def flat(*groups: Mapping[str, str | list[str]]) -> list[str]:
    values = [paths for group in groups for paths in group.values()]
    return [path for paths in values for path in ([paths] if isinstance(paths, str) else paths)]
