"""What the export rules need to know of model folders."""

import os
from collections.abc import Iterable
from typing import get_args

from crossground.pipeline.plans.plan import Job, Plan, for_runs
from crossground.specs.experiments import runs
from crossground.specs.parts import Track

# The image's cell may be a path of this machine, and a group is often a person.
EXPORTED_ROLES = ("id", "text", "label", "split")


class ModelFolders:
    def __init__(self, plan: Plan) -> None:
        self.plan = plan

    def columns(self, job: Job) -> dict[str, list[str]]:
        """The columns of a user's table that the config names, which alone are exported."""
        settings = self.plan.config.datasets[job["dataset"]].as_dict()
        used = list(settings.get("where") or {})
        for role in EXPORTED_ROLES:
            named = (settings.get("columns") or {}).get(role) or role
            used += [named] if isinstance(named, str) else named
        return {"used": used, "asked": list(settings.get("keep_columns") or [])}

    def as_outputs(self, targets: Iterable[str]) -> frozenset[str]:
        """The targets, with each model folder turned into the file that its rule makes."""
        paths, outputs = self.plan.paths, {}
        for track in get_args(Track):
            for run in runs(self.plan.config, track):
                patterns = paths.exported(track), paths.model_description(track)
                folder, description = for_runs(patterns, [run])
                outputs[folder] = description
        return frozenset(outputs.get(os.path.relpath(target), target) for target in targets)
