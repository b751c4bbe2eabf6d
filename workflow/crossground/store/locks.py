"""Locks that only spare repeated work, so a file system without them is no error."""

import fcntl
import sys
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from functools import cache
from pathlib import Path
from typing import TextIO

LOCK = ".lock"  # of a whole folder


@contextmanager
def turn(path: Path, waiting: str) -> Iterator[None]:
    """Waits, and says so, while another process holds the lock. A killed one holds none."""
    with ExitStack() as stack:
        with suppress(OSError):
            lock = stack.enter_context(path.open("a"))
            try:
                fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
            except BlockingIOError:
                print(waiting, file=sys.stderr)
                fcntl.flock(lock, fcntl.LOCK_EX)
        yield


@cache
def hold(path: Path) -> TextIO | None:
    """Shares the lock until this process ends."""
    with suppress(OSError):
        path.parent.mkdir(parents=True, exist_ok=True)
        lock = path.open("a+")
        fcntl.flock(lock, fcntl.LOCK_SH)
        return lock
    return None


def is_held(path: Path) -> bool:
    with suppress(OSError), path.open("r+") as lock:
        try:
            fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            return True
    return False
