"""Starts the rules' scripts. Most take longer to import than to run, so a local run forks them."""

import os
import signal
import subprocess
import sys
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any

from crossground.pipeline.running.cards import CardPool
from crossground.runtime.fork_server import ForkServer
from crossground.specs.home import HOME

COLD_VARIABLE = "CROSSGROUND_COLD_START"
TEMPORARY_VARIABLES = ("TMPDIR", "TMP", "TEMPDIR", "TEMP")
KILLED = (-signal.SIGKILL, 128 + signal.SIGKILL)  # as Python reports it, and as a shell does


class Launcher:
    """A `script` is Snakemake's `PythonScript`."""

    def __init__(self) -> None:
        self.server, self.forks = ForkServer(), False
        self.cards = CardPool([])

    def start_forking(self) -> None:
        # macOS's system libraries do not survive a fork.
        self.forks = sys.platform == "linux" and not os.environ.get(COLD_VARIABLE)

    def stop(self) -> None:
        self.forks = False
        self.server.stop()

    def launch(
        self, script: Any, file: str, start_cold: Callable[[Mapping[str, str]], None]
    ) -> None:
        if not is_ours(script):
            start_cold({})
            return
        try:
            if script.resources.get("gpu"):
                with self.cards.lend() as variables:
                    start_cold(variables)
            elif self.forks and can_fork(script):
                self._fork(script, file)
            else:
                start_cold({})
        except subprocess.CalledProcessError as error:
            _explain_in_log(Path(script.log[0]), error.returncode)
            raise

    def _fork(self, script: Any, file: str) -> None:
        folder = script.resources.get("tmpdir")
        variables = dict.fromkeys(TEMPORARY_VARIABLES, folder) if folder else {}
        status, cost = self.server.run(file, variables)
        if status:
            raise subprocess.CalledProcessError(status, f"{sys.executable} {file}")
        if script.bench_record is not None:
            _fill_benchmark(script.bench_record, cost)


def is_ours(script: Any) -> bool:
    folder = (HOME / "workflow" / "scripts").resolve()
    return bool(script.is_local) and Path(script.local_path).resolve().parent == folder


def can_fork(script: Any) -> bool:
    """Only our own scripts, in Snakemake's own environment, and without a GPU."""
    if script.conda_env or script.container_img or script.env_modules:
        return False
    return is_ours(script) and not script.resources.get("gpu")


def _explain_in_log(log: Path, status: int) -> None:
    """A job that was killed, or that failed before it opened its log, has said nothing there."""
    if status in KILLED:
        cause = "The job was killed, which most often means that it ran out of memory."
    elif not log.exists():
        cause = (
            f"The job ended with exit status {status} before it began its work. "
            "Python or the shell has printed the cause above."
        )
    else:
        return
    with log.open("a", encoding="utf-8") as stream:
        print(f"\nError: {cause}", file=stream)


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
