"""Every use of Snakemake's private parts. Each is here because no public interface does the job.

`missing_parts` names those that the installed Snakemake lacks.
"""

import shlex
import sys
from collections.abc import Callable, Iterable, Mapping
from functools import partial
from pathlib import Path
from typing import Any

from snakemake import api, io  # noqa: F401  (its other modules import only once `api` has)
from snakemake.dag import DAG
from snakemake.jobs import Reason
from snakemake.pathvars import Pathvars
from snakemake.persistence import PersistenceBase
from snakemake.persistence.file import FilePersistence
from snakemake.scheduling.job_scheduler import JobScheduler
from snakemake.script import PythonScript
from snakemake.settings.types import ResourceSettings
from snakemake.workflow import Workflow
from snakemake_interface_executor_plugins.executors.real import RealExecutor

from crossground.pipeline.user_paths import PLACEHOLDER

StartScript = Callable[[Mapping[str, str]], None]  # takes further environment variables

PARTS = [
    (Workflow, "_build_dag"),
    (Workflow, "_prepare_dag"),
    (DAG, "update_needrun"),
    (DAG, "_reason"),
    *((JobScheduler, name) for name in ("job_rate_limiter", "_user_kill", "running", "failed")),
    (ResourceSettings, "_parsed_default_resources"),
    (PersistenceBase, "all_outputfiles"),
    (FilePersistence, "_lockfile"),
    (PythonScript, "_execute_cmd"),
    (RealExecutor, "format_job_exec"),
    (Pathvars, "apply"),
    (io, "apply_wildcards"),
    *((Reason, name) for name in ("updated_input", "params_changed", "code_changed")),
    *((Reason, name) for name in ("input_changed", "no_metadata", "outdated_metadata")),
]
_ORIGINAL: dict[str, Any] = {name: getattr(owner, name, None) for owner, name in PARTS}
_verbatim_paths: set[str] = set()


def missing_parts() -> list[str]:
    return [f"{owner.__name__}.{name}" for owner, name in PARTS if name not in _names_in(owner)]


def _names_in(owner: Any) -> list[str]:
    """Lists a module's or a class's attributes, with those that its constructor sets."""
    constructor = getattr(owner.__init__, "__code__", None)
    return [*dir(owner), *(constructor.co_names if constructor else ())]


def around_planning(workflow: Any, plan: Callable[[Callable[[], None]], None]) -> None:
    """`plan` gets the function that builds the DAG. Snakemake has no hook between choosing the
    executor and taking its lock."""
    workflow._build_dag = partial(plan, workflow._build_dag)


def rename_targets(workflow: Any, renamed: Callable[[Iterable[str]], frozenset[str]]) -> None:
    """Lets `renamed` change the targets of the command line, which a Snakefile cannot yet see."""
    prepare = workflow._prepare_dag

    def prepare_dag(*arguments: Any, **options: Any) -> None:
        settings = workflow.dag_settings
        for name in ("targets", "forcerun", "until", "omit_from"):
            setattr(settings, name, renamed(getattr(settings, name)))
        prepare(*arguments, **options)

    workflow._prepare_dag = prepare_dag


def _ignored(value: Callable[[], Any]) -> Any:
    return property(lambda reason: value(), lambda reason, new: None)


class _RecordedReason(Reason):
    """Takes no note of file times or of `.snakemake/`, since `why` says what has changed."""

    why = ""
    updated_input = _ignored(set)
    code_changed = input_changed = no_metadata = outdated_metadata = _ignored(bool)
    params_changed = property(lambda reason: reason.why, lambda reason, new: None)

    def clear(self) -> None:
        super().clear()
        self.why = ""

    def is_provenance_triggered(self) -> bool:
        return False  # Snakemake's advice on how to skip such reruns does not apply

    def get_names(self) -> Iterable[str]:
        if self.why and not self.forced:
            return [self.why.partition(":")[0].lower()]
        return list(super().get_names())

    def __str__(self) -> str:
        return self.why if self.why and not self.forced else str(super().__str__())


def decide_reruns(dag: Any, reasons: Callable[[], Mapping[Any, str]]) -> None:
    """Lets `reasons` say why jobs must run, or with an empty text that nothing has changed.

    It is asked again after each decision, until it has no more to say. Missing outputs, forced jobs
    and jobs that follow a rerun stay Snakemake's business.
    """
    update = dag.update_needrun

    async def update_needrun(create_inventory: bool = False) -> None:
        decided = False
        while (found := reasons()) or not decided:
            for job, why in found.items():
                dag._reason[job] = _RecordedReason()
                dag._reason[job].why = why
            await update(create_inventory and not decided)
            decided = True

    dag.update_needrun = update_needrun


def leave_unlocked(persistence: Any, is_shared: Callable[[str], bool]) -> None:
    """Keeps some outputs out of the lock that Snakemake is about to take."""
    locked = [path for path in persistence.all_outputfiles() if not is_shared(path)]
    persistence.all_outputfiles = lambda: locked


def keep_other_locks(persistence: Any) -> None:
    """Snakemake ends a run by deleting the folder of all locks. That unlocks the other runs in
    this folder, and stops one that is about to take its lock."""

    def unlock() -> None:
        for lock in persistence._lockfile.values():
            Path(lock).unlink(missing_ok=True)
        persistence._lockfile.clear()

    if isinstance(persistence, FilePersistence):
        persistence.unlock = unlock


def start_scripts_with(launch: Callable[[Any, str, StartScript], None]) -> None:
    """`launch` gets each Python script, its file, and a function that starts it as Snakemake would.

    Snakemake leaves Python's own path unquoted, both here and in the command of a cluster's job.
    """

    def execute(script: Any, command: str, **options: Any) -> Any:
        run = partial(_ORIGINAL["_execute_cmd"], script, **options)
        if not options.get("is_python_script"):
            return run(command)
        quoted = command.replace("{py_exec}", "{py_exec:q}")
        return launch(script, options["fname"], lambda more: run(quoted, additional_envvars=more))

    def format_job_exec(executor: Any, job: Any) -> str:
        command: str = _ORIGINAL["format_job_exec"](executor, job)
        return command.replace(f"{sys.executable} -m ", f"{shlex.quote(sys.executable)} -m ")

    PythonScript._execute_cmd = execute
    RealExecutor.format_job_exec = format_job_exec


def users_input(path: str) -> str:
    """Marks a user's path so that its time does not count, and nothing in it is filled in."""
    if PLACEHOLDER.search(path):
        _verbatim_paths.add(path)
        _spare_verbatim_paths()
    marked: str = io.ancient(path)
    return marked


def _spare_verbatim_paths() -> None:
    io.apply_wildcards = lambda given, wildcards: (
        given if str(given) in _verbatim_paths else _ORIGINAL["apply_wildcards"](given, wildcards)
    )
    Pathvars.apply = lambda variables, given: (
        given if str(given) in _verbatim_paths else _ORIGINAL["apply"](variables, given)
    )


def lift_default_rate_limit(scheduler: Any) -> None:
    """Under a rate limit, Snakemake 9.27 keeps a timer for every job that has ended, and 150 of
    them take half a core. No run reaches the default of 100 jobs a second."""
    limit = scheduler.job_rate_limiter
    if limit and (limit.max_jobs, limit.timespan) == (100, 1):
        scheduler.job_rate_limiter = None


def default_resource(workflow: Any, name: str, wildcards: Any, **job: Any) -> Any:
    """Returns what `--default-resources` would give a job, or None if that does not name it."""
    default = workflow.resource_settings._parsed_default_resources.get(name)
    return default and default.evaluate(wildcards, **job).value


def was_interrupted(scheduler: Any) -> bool:
    return bool(scheduler.running or scheduler.open_jobs or scheduler._user_kill)
