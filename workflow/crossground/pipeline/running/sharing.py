"""Lets runs with different names share one folder's downloads and models.

Snakemake locks a run's outputs until the run ends, so a second run that needs the same download
would be refused. Here it waits, before it plans, and only until the shared files are made.
"""

import threading
from collections.abc import Callable
from contextlib import ExitStack
from pathlib import Path
from typing import Any

from crossground.pipeline.internals import keep_other_locks, leave_unlocked
from crossground.store.locks import turn

LOCK = Path(".snakemake/shared-files.lock")


class SharedFiles:
    def __init__(self, workflow: Any, is_shared: Callable[[str], bool]) -> None:
        self.workflow, self.is_shared = workflow, is_shared
        self._held, self._jobs = ExitStack(), list[Any]()

    def wait_for_turn(self) -> None:
        self._held.enter_context(turn(LOCK, "Waiting for another run's downloads in this folder"))

    def note_plan(self) -> None:
        """Takes the shared files out of Snakemake's lock. Keeps the turn to make any."""
        dag = self.workflow.dag
        self._jobs = [job for job in dag.needrun_jobs() if any(map(self.is_shared, job.output))]
        leave_unlocked(self.workflow.persistence, self.is_shared)
        keep_other_locks(self.workflow.persistence)
        if not self._jobs:
            self._held.close()

    def release_when_made(self) -> None:
        dag, scheduler = self.workflow.dag, self.workflow.scheduler
        needs = {job: set(dag.bfs(dag.dependencies, job)) for job in self._jobs}

        def release() -> None:
            pause = threading.Event()
            while not all(dag.finished(job) or needs[job] & set(scheduler.failed) for job in needs):
                pause.wait(1)
            self._held.close()

        threading.Thread(target=release, daemon=True).start()
