"""Reads the user's own data sets for `crossground check`, as far as a few seconds allow."""

import multiprocessing
import time
from collections.abc import Iterator
from typing import Any

from crossground.errors import InputError
from crossground.pipeline.checks.needs import all_runs
from crossground.pipeline.checks.notices import Finding
from crossground.pipeline.experiments import form_of
from crossground.pipeline.sources import PUBLIC, Sources

SECONDS, LINES = 10, 4


def own_data_findings(sources: Sources) -> Iterator[Finding]:
    settings = sources.config["datasets"]
    forms = {name: form_of(features) for name, features in all_runs(sources)}
    own = [name for name, form in forms.items() if (settings[name]["format"], form) not in PUBLIC]
    if not own:
        return
    deadline = time.monotonic() + SECONDS
    with multiprocessing.get_context("fork").Pool(len(own)) as pool:  # a thread cannot be stopped
        jobs = {
            name: (sources.roots(name, forms[name]), settings[name], forms[name]) for name in own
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


def _fault(roots: list[str], settings: dict[str, Any], form: str) -> str | None:
    from crossground.data.reading import read_dataset

    try:
        read_dataset(roots, settings, form)
    except InputError as error:
        return "\n        ".join(str(error).splitlines()[:LINES])
    return None
