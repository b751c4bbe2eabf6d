"""Locks that only spare repeated work, so a file system without them is no error."""

from __future__ import annotations

import atexit
import sys
import uuid
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from functools import cache
from pathlib import Path
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from filelock import BaseFileLock


LOCK = ".lock"  # of a whole folder


@contextmanager
def turn(path: Path, waiting: str) -> Iterator[None]:
    """Waits, and says so, while another process holds the lock. A killed one holds none."""
    with ExitStack() as stack:
        with suppress(OSError):
            lock = _lock(path)
            try:
                stack.enter_context(lock.acquire(blocking=False))
            except TimeoutError:
                print(waiting, file=sys.stderr)
                stack.enter_context(lock.acquire())
        yield


@cache
def hold(path: Path) -> BaseFileLock:
    """Makes `is_held(path)` true until this process ends. Many processes may do so at once."""
    share = path.with_name(f"{path.name}-{uuid.uuid4().hex}")
    lock = _lock(share)
    with suppress(OSError):
        lock.acquire(blocking=False)
        atexit.register(share.unlink, missing_ok=True)
    return lock


def is_held(path: Path) -> bool:
    """Tells whether a living process has its `turn` at the lock, or `hold`s it."""
    for file in path.parent.glob(f"{path.name}*"):
        try:
            with _lock(file).acquire(blocking=False):
                if file != path:  # the share of a process that was killed
                    file.unlink()
        except TimeoutError:
            return True
        except OSError:
            continue
    return False


def _lock(path: Path) -> BaseFileLock:
    from filelock import FileLock  # slow to import, and most searches take no lock

    # A soft lock is a file that would outlast a killed process.
    return FileLock(path, thread_local=False, fallback_to_soft=False)
