"""The logger plugin of `crossground run`. It shows progress, and leaves the rest to the log file.

Snakemake imports every logger plugin as it starts, so this module imports little.
"""

import logging
import sys
import threading
import time

from snakemake_interface_logger_plugins.base import LogHandlerBase
from snakemake_interface_logger_plugins.common import LogEvent

from snakemake_logger_plugin_crossground.job_progress import JobProgress, PlannedJob

FIRST_SECONDS, QUIET_SECONDS = 2, 20
BAR_WIDTH = 24
GREETINGS = ("Using workflow specific profile", "Assuming unrestricted shared filesystem")
# What a record's `extra` may hold. The last says that the run has given its own account of a
# failure, so that Snakemake's is not shown.
FOR_USER, PLANNED, ENDED, EXPLAINED = "for_user", "planned_jobs", "ended", "explained"


class Display(LogHandlerBase):
    writes_to_stream = True
    writes_to_file = has_filter = has_formatter = needs_rulegraph = False

    def __post_init__(self) -> None:
        self.progress: JobProgress | None = None
        self.executes = self.hides_errors = False
        self.ended = threading.Event()

    def emit(self, record: logging.LogRecord) -> None:
        notes, event = vars(record), getattr(record, "event", None)
        if event == LogEvent.WORKFLOW_STARTED:
            self.executes = True
        elif event == LogEvent.JOB_INFO and self.progress:
            self.progress.start(notes["jobid"], record.created)
        elif event == LogEvent.JOB_FINISHED and self.progress:
            self.progress.finish(notes["job_id"], record.created)
        elif PLANNED in notes:
            self._begin(*notes[PLANNED])
        elif ENDED in notes:
            self.ended.set()
            self.hides_errors = bool(notes.get(EXPLAINED))
        elif self._is_shown(record):
            print(self.format(record), file=sys.stderr)

    def close(self) -> None:
        self.ended.set()
        super().close()

    def _is_shown(self, record: logging.LogRecord) -> bool:
        if getattr(record, FOR_USER, False):
            return True
        if not self.executes:  # a list or a graph, perhaps
            return not record.getMessage().startswith(GREETINGS)
        return record.levelno >= logging.WARNING and not self.hides_errors

    def _begin(self, jobs: dict[int, PlannedJob], cores: int) -> None:
        self.progress = JobProgress(jobs, cores)
        self.hides_errors = True  # a failed job prints its own, and the run's last lines repeat it
        threading.Thread(target=self._draw_now_and_then, args=[self.progress], daemon=True).start()

    def _draw_now_and_then(self, progress: JobProgress) -> None:
        from rich.console import Console
        from rich.progress_bar import ProgressBar

        # Jobs write to the same terminal, so each line is printed once and never redrawn.
        console, pause = Console(stderr=True, highlight=False, soft_wrap=True), FIRST_SECONDS
        while not self.ended.wait(pause):
            pause = QUIET_SECONDS
            assert self.lock
            with self.lock:
                line, done = progress.describe(time.time()), len(progress.seconds_taken)
            if console.is_terminal:
                console.print(ProgressBar(len(progress.jobs), done, BAR_WIDTH), " ", end="")
            console.print(line, markup=False)
