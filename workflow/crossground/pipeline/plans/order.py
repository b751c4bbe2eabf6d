"""The order of the jobs: cheap experiments finish first, so that an early report has results."""

from collections.abc import Iterable
from functools import cached_property, partial
from typing import Any

from crossground.pipeline.checks.needs import run_seconds
from crossground.pipeline.plans.plan import Job
from crossground.specs.config import Config
from crossground.specs.experiments import Run, runs

# What a rule's own `priority` may be. Shared files come first, since another run may wait for them,
# and then whatever keeps a GPU busy. Within an experiment, the longest chains of jobs start first.
SHARED, GPU, FEEDER = 20_000, 10_000, 1
STEP = 2  # from one experiment to the next


class JobOrder:
    def __init__(self, config: Config) -> None:
        self.config = config

    def apply_to(self, rules: Iterable[Any]) -> None:
        for rule in rules:
            if not callable(rule.priority):
                rule.priority = partial(self.priority, rule.priority)

    def priority(self, of_rule: int, wildcards: Job) -> int:
        """A job that several experiments need goes with the cheapest of them."""
        names = {key: name for key, name in wildcards.items() if key in ("dataset", "features")}
        places = [
            place
            for place, run in enumerate(self._dearest_first, 1)
            if names and names.items() <= run.names.items()
        ]
        return of_rule + STEP * max(places, default=0)

    @cached_property
    def _dearest_first(self) -> list[Run]:
        return sorted(runs(self.config), key=run_seconds, reverse=True)
