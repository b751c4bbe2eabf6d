"""Reads the user's own data sets for `crossground check`, as far as a few seconds allow."""

import multiprocessing
import time
from collections.abc import Iterator
from typing import Any

from crossground.errors import InputError
from crossground.pipeline.checks.needs import distinct_data
from crossground.pipeline.checks.notices import Finding
from crossground.pipeline.sources import Sources
from crossground.specs.catalogue import parse_settings
from crossground.specs.parts import Form

SECONDS, LINES = 10, 4


def own_data_findings(sources: Sources) -> Iterator[Finding]:
    own = [run for run in distinct_data(sources) if not run.format.public]
    if not own:
        return
    deadline = time.monotonic() + SECONDS
    with multiprocessing.get_context("fork").Pool(len(own)) as pool:  # a thread cannot be stopped
        jobs = {
            run.dataset: (sources.roots(run.dataset, run.form), run.data.as_dict(), run.form)
            for run in own
        }
        answers = {name: pool.apply_async(_fault, job) for name, job in jobs.items()}
        for name, answer in answers.items():
            try:
                fault = answer.get(max(0, deadline - time.monotonic()))
            except multiprocessing.TimeoutError:
                text = f"Not checked: reading it takes over {SECONDS} s. The run reads it first."
                yield Finding("warning", name, text)
            else:
                yield Finding("fault" if fault else "ok", name, fault or "Every row can be read.")


def _fault(roots: list[str], settings: dict[str, Any], form: Form) -> str | None:
    from crossground.data.files import Files
    from crossground.data.reading import read_dataset

    try:
        read_dataset(Files(roots), parse_settings("formats", settings), form)
    except InputError as error:
        return "\n        ".join(str(error).splitlines()[:LINES])
    return None
