"""Starts a local run's scripts from a fork server, since most take longer to import than to run."""

import os
import subprocess
import sys
from collections.abc import Callable
from contextlib import AbstractContextManager, nullcontext
from pathlib import Path
from typing import Any

from crossground.runtime.fork_server import ForkServer
from crossground.specs.home import HOME

COLD_VARIABLE = "CROSSGROUND_COLD_START"
TEMPORARY_VARIABLES = ("TMPDIR", "TMP", "TEMPDIR", "TEMP")


class WarmStart:
    """`script_class` is Snakemake's `PythonScript`, and `benchmarked` its watcher of a process."""

    def __init__(
        self, script_class: Any, benchmarked: Callable[..., AbstractContextManager[Any]]
    ) -> None:
        self.script_class = script_class
        self.benchmarked = benchmarked
        self.start_cold = script_class.execute_script
        self.server = ForkServer()

    def start(self) -> None:
        # macOS's system libraries do not survive a fork.
        if sys.platform == "linux" and not os.environ.get(COLD_VARIABLE):
            self.script_class.execute_script = lambda script, fname, edit=False: self._execute(
                script, fname
            )

    def stop(self) -> None:
        self.script_class.execute_script = self.start_cold
        self.server.stop()

    def _execute(self, script: Any, file: str) -> None:
        if not can_fork(script):
            self.start_cold(script, file)
            return
        folder = script.resources.get("tmpdir")
        variables = dict.fromkeys(TEMPORARY_VARIABLES, folder) if folder else {}
        record = script.bench_record
        with (
            self.server.fork(file, variables) as fork,
            nullcontext() if record is None else self.benchmarked(fork.pid, record),
        ):
            status = fork.run()
        if status:
            raise subprocess.CalledProcessError(status, f"{sys.executable} {file}")


def can_fork(script: Any) -> bool:
    """Only our own scripts, in Snakemake's own environment, and without a GPU."""
    if script.conda_env or script.container_img or script.env_modules or not script.is_local:
        return False
    ours = Path(script.local_path).resolve().parent == (HOME / "workflow" / "scripts").resolve()
    return ours and not script.resources.get("gpu")
