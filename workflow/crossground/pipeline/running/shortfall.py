"""What an unfinished run lacks, read from Snakemake's DAG."""

import json
import os
import shlex
import sys
from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any

from crossground.pipeline.layout import Layout

FILE_VARIABLE, COMMAND_VARIABLE = "CROSSGROUND_SHORTFALL", "CROSSGROUND_COMMAND"
# The rules that gather all experiments, and can do without some.
GATHERING = {
    "retrieval_metrics": "retrieval",
    "retrieval_tables": "retrieval",
    "localization_metrics": "localization",
    "localization_tables": "localization",
    "report_page": "report",
}
RESULT_RULES = ("rank", "image_specificity", "score_localization", "score_detector")
SO_FAR = "report_so_far"  # the target that reports on an unfinished run
PARTIAL = "partial"  # the folder for gathered results that must not replace the run's own
CAUSE_LINES, CAUSE_LENGTH = 4, 600
NO_MESSAGE = "The job left no message: it may have been killed, for its memory or its time."
NOT_FINISHED = "Its jobs have not finished."


@dataclass
class Shortfall:
    """It is false in every run but the one that gathers what another has finished.

    Attributes:
        files: The outputs that are absent or out of date.
        failures: Each has `missing`, `cause` and the `parts` of the run that it touches, and the
            `step` and `log` of the job that failed. These two are empty if none failed.
        command: What completes the run.
        blocked: The gathering rules that cannot run.
        aside: Whether to gather into the folder `PARTIAL`.
    """

    files: list[str] = field(default_factory=list)
    failures: list[dict[str, Any]] = field(default_factory=list)
    command: str = ""
    blocked: list[str] = field(default_factory=list)
    aside: bool = False

    def __bool__(self) -> bool:
        return bool(self.command)

    @classmethod
    def inherited(cls) -> "Shortfall":
        """Empty, except in the run that another starts to gather what it has finished."""
        path = os.environ.get(FILE_VARIABLE)
        return cls(**json.loads(Path(path).read_bytes())) if path else cls()

    def save(self, path: Path) -> dict[str, str]:
        """Returns the environment in which `inherited` finds it."""
        path.write_text(json.dumps(asdict(self)), encoding="utf-8")
        return {FILE_VARIABLE: str(path)}

    def of(self, part: str) -> dict[str, Any] | None:
        """What the tables of a track, or the `report`, must say."""
        rows = [row for row in self.failures if part in row["parts"]]
        return {"failures": rows, "command": self.command} if rows else None

    def __str__(self) -> str:
        lines = ["The run is incomplete."]
        for row in self.failures:
            lines += [f"  Missing: {row['missing']}", f"    {row['step']} failed; see {row['log']}"]
            lines += [f"    {line}" for line in row["cause"].splitlines()]
        return "\n".join(
            [*lines, f"Once the cause is fixed, this command completes the run: {self.command}"]
        )


class PartialLayout(Layout):
    """Sends all that the gathering rules write to the folder `PARTIAL`."""

    def __init__(self, name: str, resources_dir: str, generated: bool) -> None:
        super().__init__(name, resources_dir, generated)
        self.report = self._aside(self.report)
        for gathered in (self.retrieval_metrics, self.localization_metrics):
            gathered.update({key: self._aside(path) for key, path in gathered.items()})

    def table(self, track: str, suffix: str) -> str:
        return self._aside(super().table(track, suffix))

    def verdict(self, track: str) -> str:
        return self._aside(super().verdict(track))

    def figure(self, name: str) -> str:
        path = super().figure(name)
        return self._aside(path) if name in GATHERING.values() else path

    def log(self, rule: str, *wildcards: str) -> str:
        path = super().log(rule, *wildcards)
        return self._aside(path) if rule in GATHERING else path

    def benchmark(self, rule: str, *wildcards: str) -> str:
        path = super().benchmark(rule, *wildcards)
        return self._aside(path) if rule in GATHERING else path

    def _aside(self, path: str) -> str:
        return path.replace(self.results, f"{self.results}/{PARTIAL}", 1)


def find_shortfall(dag: Any, failed: Iterable[Any] = ()) -> Shortfall:
    """After these jobs have failed; or with none, of a run that was stopped or is going on."""
    unfinished = list(dag.needrun_jobs())
    files = [str(path) for job in unfinished for path in job.output]
    culprits = sorted(_culprits(failed), key=lambda job: str(job.log))
    rows: dict[tuple[str, str], dict[str, Any]] = {}
    blocked = set()
    for job in culprits:
        later = list(dag.bfs(dag.depending, job))
        if job.name in GATHERING:
            blocked |= {job.name} | ({other.name for other in later} - {"report_page"})
        row = {"missing": _what_is_lost(job, later), "step": job.name, "log": str(job.log[0])}
        row |= {"cause": _cause(job), "parts": _parts(later)}
        rows.setdefault((row["missing"], job.name), row)
    failures = list(rows.values()) if culprits else list(_waiting(dag, unfinished))
    return Shortfall(files, failures, command_for(), sorted(blocked))


def command_for(target: str | None = None) -> str:
    """The user's own command, forcing nothing; for another target if one is given."""
    words = json.loads(os.environ.get(COMMAND_VARIABLE, "null")) or ["snakemake", *sys.argv[1:]]
    program = 1 if words[0] == "snakemake" else 2
    options = [word for word in words[program:] if word != SO_FAR]
    return without_force([*words[:program], *filter(None, [target]), *options])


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
    for unit in failed:
        members = list(unit.jobs) if unit.is_group() else [unit]
        yield from [job for job in members if _cause(job) != NO_MESSAGE] or members


def _waiting(dag: Any, unfinished: Iterable[Any]) -> Iterable[dict[str, Any]]:
    """A row for each track that has experiments to finish."""
    names = defaultdict(set)
    for job in unfinished:
        if job.name in RESULT_RULES:
            parts = _parts(dag.bfs(dag.depending, job))
            names[tuple(parts)].add(_experiment(job, ["dataset", "features"]))
    for touched, waiting in sorted(names.items()):
        missing = "; ".join(sorted(waiting))
        yield {"missing": missing, "step": "", "log": "", "cause": NOT_FINISHED, "parts": touched}


def _parts(jobs: Iterable[Any]) -> list[str]:
    return sorted({GATHERING[job.name] for job in jobs if job.name in GATHERING})


def _experiment(job: Any, keys: Iterable[str]) -> str:
    wildcards = {"features": "captions"} | job.wildcards_dict
    return ", ".join(wildcards[key] for key in keys)


def _what_is_lost(job: Any, later: list[Any]) -> str:
    keys = ["dataset", "features"]
    if "matcher" in job.wildcards_dict:
        keys.append("matcher")
    names = {_experiment(other, keys) for other in later if other.name in RESULT_RULES}
    return "; ".join(sorted(names) or map(str, job.output))


def _cause(job: Any) -> str:
    """The start of an InputError, or the end of a traceback."""
    log = Path(job.log[0])
    text = "\n" + log.read_text(encoding="utf-8", errors="replace") if log.exists() else ""
    if message := text.partition("\nError: ")[2]:
        return "\n".join(message.splitlines()[:CAUSE_LINES])[:CAUSE_LENGTH]
    return text.strip().splitlines()[-1][:CAUSE_LENGTH] if "Traceback" in text else NO_MESSAGE
