"""Starts a local run's scripts from a fork server, since most take longer to import than to run."""

import os
import subprocess
import sys
from pathlib import Path
from typing import Any

from crossground.runtime.fork_server import ForkServer
from crossground.specs.home import HOME

COLD_VARIABLE = "CROSSGROUND_COLD_START"
TEMPORARY_VARIABLES = ("TMPDIR", "TMP", "TEMPDIR", "TEMP")


class WarmStart:
    """`script_class` is Snakemake's `PythonScript`."""

    def __init__(self, script_class: Any) -> None:
        self.script_class = script_class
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
        status, cost = self.server.run(file, variables)
        if status:
            raise subprocess.CalledProcessError(status, f"{sys.executable} {file}")
        if script.bench_record is not None:
            _fill_benchmark(script.bench_record, cost)


def can_fork(script: Any) -> bool:
    """Only our own scripts, in Snakemake's own environment, and without a GPU."""
    if script.conda_env or script.container_img or script.env_modules or not script.is_local:
        return False
    ours = Path(script.local_path).resolve().parent == (HOME / "workflow" / "scripts").resolve()
    return ours and not script.resources.get("gpu")


def _fill_benchmark(record: Any, cost: dict[str, float]) -> None:
    """Snakemake's own way, to sample the memory map twice a second, would cost a tenth of a run."""
    record.running_time = cost.get("seconds", 0)
    if not cost:
        return
    record.cpu_time = cost["processor_seconds"]
    record.cpu_usage = 100 * cost["processor_seconds"]
    record.max_rss = cost["peak_memory"]
    record.io_in = cost["read"]
    record.io_out = cost["written"]
    record.data_collected = True
