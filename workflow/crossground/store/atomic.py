"""Writes that appear whole or not at all."""

import glob
import os
import shutil
import time
import uuid
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

SCRATCH = ".partial-"
ABANDONED_SECONDS = 3600


def remove(path: Path) -> None:
    if path.is_dir() and not path.is_symlink():
        shutil.rmtree(path)
    else:
        path.unlink(missing_ok=True)


@contextmanager
def atomic(path: str | Path) -> Iterator[Path]:
    """Yields a scratch path, for a file or a folder, that becomes `path` on success."""
    path = Path(path)
    with scratch_for(path) as scratch:
        yield scratch
        if scratch.is_dir():
            remove(path)
        else:
            flush(scratch)
        scratch.replace(path)


@contextmanager
def scratch_for(path: Path) -> Iterator[Path]:
    """Yields a free name beside `path`, and removes whatever is left under that name."""
    path.parent.mkdir(parents=True, exist_ok=True)
    _remove_abandoned(path)
    # Two writers of one path must not share a scratch name.
    scratch = path.with_name(f"{SCRATCH}{uuid.uuid4().hex[:8]}-{path.name}")
    try:
        yield scratch
    finally:
        remove(scratch)


def flush(file: Path) -> None:
    """Writes a file's data out to the disk.

    Some file systems report a full disk only when the data is flushed.
    """
    with file.open("rb+") as written:
        os.fsync(written.fileno())


def is_abandoned(scratch: Path) -> bool:
    """Tells whether a killed writer left it: nothing in it has been written for a long time."""
    latest = max(path.lstat().st_mtime for path in [scratch, *scratch.rglob("*")])
    return time.time() - latest > ABANDONED_SECONDS


def _remove_abandoned(path: Path) -> None:
    for scratch in path.parent.glob(f"{SCRATCH}{'?' * 8}-{glob.escape(path.name)}"):
        with suppress(OSError):  # its writer has just finished
            if is_abandoned(scratch):
                remove(scratch)


def write_text(path: str | Path, text: str) -> None:
    with atomic(path) as scratch:
        scratch.write_text(text, encoding="utf-8")


def copy(source: str | Path, target: Path) -> None:
    """Copies a file or a folder's contents, following links and leaving the copy writable."""
    source = Path(source)
    if source.is_dir():
        target.mkdir(parents=True, exist_ok=True)
        for child in source.iterdir():
            if not child.name.startswith("."):
                copy(child, target / child.name)
    else:
        target.parent.mkdir(parents=True, exist_ok=True)
        shutil.copyfile(source, target)
