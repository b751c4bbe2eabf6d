"""What `crossground run` shows in place of Snakemake's bookkeeping, which goes to its log."""

import logging
import sys
import threading
import time
from collections import Counter, defaultdict
from statistics import mean
from typing import Any

from crossground.pipeline.checks.needs import encoding_seconds, image_count
from crossground.pipeline.plan import Plan
from crossground.pipeline.shortfall import DISPLAY_VARIABLE
from crossground.specs.catalogue import ROLES
from crossground.specs.experiments import Run

STAGES = {
    "Fetching": "generate_corpus download download_pascal_images fetch_model unpack",
    "Reading": "read_retrieval read_published read_localization split_samples find_relations",
    "Encoding": "encode_images encode_texts fit_topics propose_regions encode_regions "
    "fit_phrase_encoder encode_phrases",
    "Training": "fit_matcher fit_classifiers fit_cca fit_layout train_bipartite train_structured "
    "fit_phrase_finder propose_for_tuning tune_fast_rcnn keep_tuned_weights train_detector",
    "Testing": "rank score_all_rows image_specificity localize audit_solvers score_localization "
    "score_detector",
}
STAGE_OF = {rule: stage for stage, rules in STAGES.items() for rule in rules.split()}
LAST_STAGE = "Reporting"
ROLE_OF = {"propose_regions" if own == "proposals" else f"encode_{own}": own for own in ROLES}
JOB_SECONDS, FIRST_SECONDS, QUIET_SECONDS, POLL_SECONDS = 4.0, 2, 20, 0.25
FOR_USER = {"for_user": True}  # marks a line of the log that is shown too


def wanted(workflow: Any, environment: Any) -> bool:
    """Only a real run gets it, and only if no option of Snakemake's asks for other output."""
    own = workflow.output_settings
    asked = own.quiet or own.verbose or own.printshellcmds or own.debug_dag or own.show_failed_logs
    return bool(environment.get(DISPLAY_VARIABLE)) and not (asked or own.dryrun or own.stdout)


class Display:
    def __init__(self, workflow: Any, plan: Plan, logger: logging.Logger) -> None:
        self.workflow, self.plan = workflow, plan
        self.started: dict[Any, float] = {}
        self.seconds: dict[tuple[str, ...], list[float]] = defaultdict(list)
        self.images: dict[str, int] = {}
        self.running, self.explained, self.executes = threading.Event(), False, False
        for handler in logger.handlers:
            if handler.name == "DefaultStreamHandler":
                handler.addFilter(self._is_shown)

    def start(self) -> None:
        self.running.set()
        self.waiting = [job for job in self.workflow.dag.needrun_jobs() if job.output]
        self.totals = Counter(map(_stage, self.waiting))
        logs = ", ".join(self.workflow.logger_manager.get_logfile())
        print(f"Running {len(self.waiting)} jobs. The log is {logs}", file=sys.stderr)
        threading.Thread(target=self._watch, daemon=True).start()

    def stop(self, explained: bool = False) -> None:
        """With `explained`, the run's own account of a failure has been given, or follows."""
        self.running.clear()
        self.explained = explained

    def _is_shown(self, record: logging.LogRecord) -> bool:
        """A failed job has printed its own error, and the run's last lines repeat it."""
        if getattr(record, "for_user", False):
            return True
        if not self.executes:  # Snakemake may yet be asked for a list or a graph
            return getattr(record, "event", None) != "workflow_started"
        bookkeeping = self.running.is_set() or self.explained
        return record.levelno >= logging.WARNING and not bookkeeping

    def _watch(self) -> None:
        last = time.monotonic() - QUIET_SECONDS + FIRST_SECONDS
        while self.running.is_set():
            self._note_progress()
            if time.monotonic() - last > QUIET_SECONDS:
                last = time.monotonic()
                print(self._line(), file=sys.stderr)
            time.sleep(POLL_SECONDS)

    def _line(self) -> str:
        """Stages overlap, so each that has begun and not ended is named."""
        done, begun = (
            self.totals - Counter(map(_stage, self.waiting)),
            set(map(_stage, self.started)),
        )
        stages = ", ".join(
            f"{own} {done[own]}/{self.totals[own]}"
            for own in [*STAGES, LAST_STAGE]
            if own in begun and done[own] < self.totals[own]
        )
        count = f"{done.total()} of {self.totals.total()} jobs done, {self._time_left()} left"
        return count + f" ({stages.lower()})" * bool(stages)

    def _note_progress(self) -> None:
        scheduler, dag, now = self.workflow.scheduler, self.workflow.dag, time.monotonic()
        for own in tuple(scheduler.running):
            for job in own.jobs if own.is_group() else [own]:
                self.started.setdefault(job, now)
        for job in [job for job in self.waiting if dag.finished(job)]:
            self.waiting.remove(job)
            for kind in _kinds(job):
                self.seconds[kind].append(now - self.started.get(job, now))

    def _time_left(self) -> str:
        now, cores = time.monotonic(), self.workflow.resource_settings.cores or len(self.waiting)
        left = [
            max(self._expected(job) - (now - self.started.get(job, now)), 1) for job in self.waiting
        ]
        minutes = max(sum(left) / max(cores, 1), *left, 0) / 60
        if minutes < 1:
            return "under a minute"
        # The feature store may hold what is yet to be encoded.
        word = "up to" if any(job.name in ROLE_OF for job in self.waiting) else "about"
        return f"{word} {minutes:.0f} min" if minutes < 100 else f"{word} {minutes / 60:.1f} hours"

    def _expected(self, job: Any) -> float:
        """What jobs like it have taken, or else what the encoder's record says."""
        if known := next(filter(None, (self.seconds[kind] for kind in _kinds(job))), None):
            return mean(known)
        if not (role := ROLE_OF.get(job.name)):
            return JOB_SECONDS
        run = self.plan.run(job.wildcards_dict)
        shards = run.data.shards if "shard" in job.wildcards_dict else 1
        return 2 * JOB_SECONDS + encoding_seconds(run, role, self._images(run)) / shards

    def _images(self, run: Run) -> int:
        if run.dataset not in self.images:
            self.images[run.dataset] = image_count(run) or 0
        return self.images[run.dataset]


def _stage(job: Any) -> str:
    return STAGE_OF.get(job.name, LAST_STAGE)


def _kinds(job: Any) -> list[tuple[str, ...]]:
    """Jobs of one kind take about as long; the closest kind comes first."""
    own = [job.wildcards_dict.get(key, "") for key in ("dataset", "features", "matcher")]
    return [(job.name, *own), *([] if job.name in ROLE_OF else [(job.name,)])]
