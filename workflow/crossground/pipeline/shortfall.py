"""What a run lacks after failed jobs, read from Snakemake's DAG."""

import json
import os
import shlex
import sys
from collections.abc import Iterable, Sequence
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any

FILE_VARIABLE, COMMAND_VARIABLE = "CROSSGROUND_SHORTFALL", "CROSSGROUND_COMMAND"
DISPLAY_VARIABLE = "CROSSGROUND_DISPLAY"  # `crossground run` sets it, and the command
# The rules that gather all experiments, and can do without some.
GATHERING = {
    "retrieval_metrics": "retrieval",
    "retrieval_tables": "retrieval",
    "localization_metrics": "localization",
    "localization_tables": "localization",
    "report_page": "report",
}
RESULT_RULES = ("rank", "image_specificity", "score_localization", "score_detector")
CAUSE_LINES, CAUSE_LENGTH = 4, 600
NO_MESSAGE = "The job left no message: it may have been killed, for its memory or its time."


@dataclass
class Shortfall:
    """Each failure has `missing`, `step`, `cause`, `log`, and the `parts` of the run it touches."""

    files: list[str] = field(default_factory=list)
    failures: list[dict[str, Any]] = field(default_factory=list)
    command: str = ""

    @classmethod
    def inherited(cls) -> "Shortfall":
        """Empty, except in the run that a failed one starts to gather what did finish."""
        path = os.environ.get(FILE_VARIABLE)
        return cls(**json.loads(Path(path).read_bytes())) if path else cls()

    def save(self, path: Path) -> dict[str, str]:
        """Returns the environment in which `inherited` finds it."""
        path.write_text(json.dumps(asdict(self)), encoding="utf-8")
        return {FILE_VARIABLE: str(path)}

    def of(self, part: str) -> dict[str, Any] | None:
        """What the tables of a track, or the `report`, must say."""
        own = [row for row in self.failures if part in row["parts"]]
        return {"failures": own, "command": self.command} if own else None

    def __str__(self) -> str:
        lines = ["The run is incomplete."]
        for row in self.failures:
            lines += [f"  Missing: {row['missing']}", f"    {row['step']} failed; see {row['log']}"]
            lines += [f"    {line}" for line in row["cause"].splitlines()]
        return "\n".join([*lines, f"When that is mended, this does the rest: {self.command}"])


def find_shortfall(dag: Any, failed: Iterable[Any]) -> tuple[Shortfall, list[str]]:
    """The shortfall, and the gathering rules that can still run."""
    jobs = sorted(_culprits(failed), key=lambda job: str(job.log))
    rows: dict[tuple[str, str], dict[str, Any]] = {}
    blocked = {job.name for job in jobs}
    for job in jobs:
        later = list(dag.bfs(dag.depending, job))
        if job.name in GATHERING:
            blocked |= {own.name for own in later} - {"report_page"}
        row = {"missing": _what_is_lost(job, later), "step": job.name, "log": str(job.log[0])}
        parts = sorted({GATHERING[own.name] for own in later if own.name in GATHERING})
        rows.setdefault((row["missing"], job.name), row | {"cause": _cause(job), "parts": parts})
    unfinished = [job for job in dag.needrun_jobs() if not dag.finished(job)]
    gathering = sorted({job.name for job in unfinished} & GATHERING.keys() - blocked)
    files = [str(path) for job in unfinished if job.name not in gathering for path in job.output]
    command = json.loads(os.environ.get(COMMAND_VARIABLE, "null")) or ["snakemake", *sys.argv[1:]]
    return Shortfall(files, list(rows.values()), without_force(command)), gathering


def without_force(command: Sequence[str]) -> str:
    kept, forcing = [], False
    for word in command:
        forcing = word in ("-R", "--forcerun") or (forcing and not word.startswith("-"))
        flag = word in ("-F", "-f", "--force", "--forceall") or word.startswith("--forcerun=")
        if not (forcing or flag):
            kept.append(word)
    return shlex.join(kept)


def _culprits(failed: Iterable[Any]) -> Iterable[Any]:
    """A cluster reports a whole group of jobs as failed."""
    for own in failed:
        members = list(own.jobs) if own.is_group() else [own]
        yield from [job for job in members if _cause(job) != NO_MESSAGE] or members


def _what_is_lost(job: Any, later: list[Any]) -> str:
    keys = ["dataset", "features"] + ["matcher"] * ("matcher" in job.wildcards_dict)
    names = {
        ", ".join(({"features": "captions"} | own.wildcards_dict)[key] for key in keys)
        for own in later
        if own.name in RESULT_RULES
    }
    return "; ".join(sorted(names) or map(str, job.output))


def _cause(job: Any) -> str:
    """The start of an InputError, or the end of a traceback."""
    log = Path(job.log[0])
    text = "\n" + log.read_text(encoding="utf-8", errors="replace") if log.exists() else ""
    if message := text.partition("\nError: ")[2]:
        return "\n".join(message.splitlines()[:CAUSE_LINES])[:CAUSE_LENGTH]
    return text.strip().splitlines()[-1][:CAUSE_LENGTH] if "Traceback" in text else NO_MESSAGE
