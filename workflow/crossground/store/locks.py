"""Locks that only spare repeated work, so a file system without them is no error."""

import fcntl
import sys
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path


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
