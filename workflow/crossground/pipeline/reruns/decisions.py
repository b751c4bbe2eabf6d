"""Decides, from their receipts, which jobs must run again."""

from pathlib import Path
from typing import Any

from crossground.pipeline.reruns.receipts import Receipt, Receipts, changes
from crossground.specs.home import HOME

# The parameters that follow a job's code, its packs in the feature store, and a user's files.
CODE, PACKS, CONTENTS = "code", "packs", "contents"
MEANINGS = {
    CODE: "its code",
    CONTENTS: "the files that it reads",
    "used": "the files that it reads",
    "missing": "the set of finished experiments",
}
LOST_PACKS = "The feature store has lost its vectors"
SHOWN_INPUTS = 3


class Reruns:
    def __init__(self, workflow: Any, receipts: Receipts, generated: bool) -> None:
        self.workflow, self.receipts, self.generated = workflow, receipts, generated
        self.judged: set[Any] = set()
        self.lost_packs: set[Any] = set()

    def next_reasons(self) -> dict[Any, str]:
        """Why each new job of the DAG must run, or an empty text if nothing of it has changed.

        Once those are known, it names the jobs whose lost vectors another job needs.
        """
        if jobs := [job for job in self._our_jobs() if job not in self.judged]:
            self.judged.update(jobs)
            pairs = zip(jobs, self.receipts.current(jobs), strict=True)
            return {job: self._reason(job, current) for job, current in pairs}
        needed = set(filter(self._is_needed, self.lost_packs))
        self.lost_packs -= needed
        return {job: LOST_PACKS for job in needed if not self.workflow.dag.needrun(job)}

    def mark_up_to_date(self) -> None:
        """For `--touch`: the outputs that exist count as made from today's inputs."""
        touched = self.judged.intersection(self.workflow.dag.needrun_jobs(exclude_finished=False))
        for level in self.workflow.dag.toposorted():
            jobs = [job for job in touched.intersection(level) if all(map(_exists, job.output))]
            for job, receipt in zip(jobs, self.receipts.current(jobs), strict=True):
                self.receipts.write(job, receipt)

    def _our_jobs(self) -> list[Any]:
        """Another workflow may hold this one, and has rules of its own."""
        logs, ours = f"{self.receipts.paths.results}/logs/", set(our_rules(self.workflow))
        return [
            job
            for job in self.workflow.dag.jobs
            if job.rule in ours and job.output and job.log[0].startswith(logs)
        ]

    def _reason(self, job: Any, current: Receipt) -> str:
        if (recorded := self.receipts.read(job)) is None:
            return self._without_receipt(job)
        params, inputs = changes(recorded, current)
        if PACKS in params:
            self.lost_packs.add(job)
        triggers = {trigger.item_to_choice() for trigger in self.workflow.rerun_triggers}
        ignored = {PACKS} if CODE in triggers else {PACKS, CODE}
        changed = [MEANINGS.get(name, f"its {name}") for name in params if name not in ignored]
        changed += inputs[:SHOWN_INPUTS]
        if len(inputs) > SHOWN_INPUTS:
            changed.append(f"{len(inputs) - SHOWN_INPUTS} more inputs")
        return f"Changed since it ran: {', '.join(dict.fromkeys(changed))}" if changed else ""

    def _without_receipt(self, job: Any) -> str:
        # A download or a staged model is known by its name, and the user may have put it there.
        follows_files = self.generated or job.params.get(CONTENTS)
        if self.receipts.is_shared(job) and not follows_files:
            return ""
        if any(map(_exists, job.output)):
            return "Nothing records what its outputs were made from"
        return "Its outputs have not been made yet"

    def _is_needed(self, job: Any) -> bool:
        dag = self.workflow.dag
        if job in dag.targetjobs or dag.in_until(job):
            return True
        return any(later.output and dag.needrun(later) for later in dag.depending[job])


def our_rules(workflow: Any) -> list[Any]:
    folder = HOME / "workflow" / "rules"
    return [rule for rule in workflow.rules if Path(str(rule.basedir)).resolve() == folder]


def _exists(path: str) -> bool:
    return Path(path).exists()
