"""What each job's outputs were made from. This decides what reruns, whatever the files' times.

A job ends by writing a receipt, with a digest of each of its parameters and of each input that
another job made. Receipts lie beside the results, so they travel with them.
"""

import json
from collections.abc import Sequence
from pathlib import Path
from typing import Any, NamedTuple

from crossground.pipeline.layout import Layout
from crossground.store.atomic import write_text
from crossground.store.digests import digest, file_digest, file_digests


class Receipt(NamedTuple):
    """An input has no digest if it is absent, or the user's own: a parameter follows that."""

    params: dict[str, str]
    inputs: dict[str, str | None]


class Changes(NamedTuple):
    """The names of the parameters, and the inputs, that differ from a job's receipt."""

    params: list[str]
    inputs: list[str]


class Receipts:
    """A `job` is a job of Snakemake's DAG, or the `snakemake` object of a script.

    Given a feature store, it keeps the files' digests there, and reads only files that changed.
    """

    def __init__(self, paths: Layout, store: Path | None = None) -> None:
        self.paths, self.store = paths, store

    def place(self, job: Any) -> Path:
        """It is named as the job's log is. Runs that share a file share its receipt too."""
        if self.is_shared(job):
            return self._shared_place(job.output[0])
        return self.named_as(job.log[0])

    def named_as(self, log: str) -> Path:
        # A partial report's logs lie in a folder of their own, and so do its receipts.
        folder, _, name = log.removeprefix(self.paths.results).partition("/logs/")
        return Path(self.paths.results + folder, "receipts", name).with_suffix(".json")

    def is_shared(self, job: Any) -> bool:
        return self.paths.is_made(job.output[0])

    def read(self, job: Any) -> Receipt | None:
        return _read(self.place(job))

    def write(self, job: Any, receipt: Receipt) -> None:
        write_text(self.place(job), json.dumps(receipt._asdict(), indent=1))

    def current(self, jobs: Sequence[Any]) -> list[Receipt]:
        """The receipt that each job would write if it ran now."""
        digests = self._digests({str(path) for job in jobs for path in job.input})
        return [
            Receipt(
                {name: digest(value) for name, value in job.params.items()},
                {str(path): digests.get(str(path)) for path in job.input},
            )
            for job in jobs
        ]

    def _digests(self, inputs: set[str]) -> dict[str, str | None]:
        """A file counts by its contents, and a folder that a job made by that job's receipt."""
        results = f"{self.paths.results}/"
        made = {path for path in inputs if path.startswith(results) or self.paths.is_made(path)}
        folders = {path for path in made if Path(path).is_dir()}
        files = {path: path for path in made - folders}
        digests: dict[str, str | None]
        if self.store:
            digests = file_digests(files, Path(results, "receipts"), self.store)
        else:
            digests = {path: file_digest(path) for path in files}
        for folder in folders:
            receipt = _read(self._shared_place(folder))
            digests[folder] = digest(receipt) if receipt else None
        return digests

    def _shared_place(self, output: str) -> Path:
        name = Path(output).as_posix().removeprefix(f"{Path(self.paths.resources).as_posix()}/")
        return Path(self.paths.resources, "receipts", f"{name.removeprefix('results/')}.json")


def changes(recorded: Receipt, current: Receipt) -> Changes:
    """An absent input has not changed. Snakemake makes it again if a job needs it."""
    names = recorded.params.keys() | current.params.keys()
    params = {name for name in names if recorded.params.get(name) != current.params.get(name)}
    inputs = recorded.inputs.keys() ^ current.inputs.keys()
    inputs |= {
        path for path, now in current.inputs.items() if now and now != recorded.inputs.get(path)
    }
    return Changes(sorted(params), sorted(inputs))


def _read(path: Path) -> Receipt | None:
    try:
        return Receipt(**json.loads(path.read_bytes()))
    except (OSError, ValueError, TypeError):
        return None
