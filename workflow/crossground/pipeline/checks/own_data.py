"""Reads the user's own data sets for `crossground check`, as far as a few seconds allow."""

import io
import multiprocessing
import time
from collections.abc import Iterator
from contextlib import redirect_stderr
from importlib import import_module
from typing import Any

from crossground.data.splitting.summary import for_terminal
from crossground.errors import NOTICE, InputError, counted, printable
from crossground.pipeline.checks.needs import distinct_data
from crossground.pipeline.checks.notices import Finding
from crossground.pipeline.plans.sources import Sources
from crossground.specs.catalogue import parse_settings
from crossground.specs.parts import Form

SECONDS, LINES = 10, 16


def own_data_findings(sources: Sources) -> Iterator[Finding]:
    users_runs = [run for run in distinct_data(sources) if not run.format.public]
    if not users_runs:
        return
    # Imported before the clock starts, and once for all the readers.
    import_module("crossground.data.splitting.sample_splits")
    import_module("pandas")
    deadline = time.monotonic() + SECONDS
    processes = multiprocessing.get_context("fork")  # a thread cannot be stopped
    with processes.Pool(len(users_runs)) as pool:
        jobs = {
            run.dataset: (sources.roots(run.dataset, run.form), run.data.as_dict(), run.form)
            for run in users_runs
        }
        answers = {name: pool.apply_async(_read, (name, *job)) for name, job in jobs.items()}
        for name, answer in answers.items():
            try:
                yield from answer.get(max(0, deadline - time.monotonic()))
            except multiprocessing.TimeoutError:
                text = f"Not checked: reading it takes over {SECONDS} s. The run reads it first."
                yield Finding("warning", name, text)


def _read(name: str, roots: list[str], settings: dict[str, Any], form: Form) -> list[Finding]:
    from crossground.data.files import Files
    from crossground.data.reading import read_dataset
    from crossground.data.splitting.sample_splits import split_summary

    shown = io.StringIO()
    try:
        with redirect_stderr(shown):
            parsed = parse_settings("formats", settings)
            tables = read_dataset(Files(roots), parsed, form)
            summary = split_summary(tables, parsed)
    except InputError as error:
        found = [Finding("fault", name, "\n        ".join(str(error).splitlines()[:LINES]))]
    else:
        found = [Finding("ok", name, "Every row can be read.")]
        if tables.faults and (skipped := tables.faults.skipped):
            count = counted(len(skipped), "bad row")
            found = [Finding("warning", name, f"{count} will be left out: {skipped[0]}")]
        if summary:
            found.append(Finding("ok", name, printable(summary.count_line())))
            found += [
                Finding("warning", name, printable(line))
                for line in for_terminal(summary.copy_lines())
            ]
    notices = [line for line in shown.getvalue().splitlines() if line.startswith(NOTICE)]
    return [*(Finding("warning", name, line.removeprefix(NOTICE)) for line in notices), *found]
