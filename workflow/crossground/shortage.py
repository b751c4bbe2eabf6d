"""Tells a lack of memory or disk from a bad file. A shortage passes, so it is never remembered."""

import errno
import os
import re
from collections.abc import Iterator
from contextlib import contextmanager

from crossground.errors import InputError

# Libraries in C++ and Rust report a shortage in words, with an error of any class.
NO_MEMORY = re.compile(
    r"out of memory|(can't|cannot|failed to|unable to) allocate|bad_alloc|memory allocation"
    r"|failed to map segment|can't start new thread",
    re.IGNORECASE,
)
NO_DISK = re.compile(
    "|".join(map(os.strerror, (errno.ENOSPC, errno.EDQUOT, errno.EFBIG)))
    + r"|No usable temporary directory|\d+ requested and \d+ written"
)
REMEDIES = {
    "memory": "Close other programs, or allow more memory, and try again.",
    "disk space": "Free some room (crossground cache shows what can go), and try again.",
}


class ShortageError(InputError):
    """The work failed for want of memory or disk, and may succeed the next time."""


def lacking(error: BaseException | None) -> str | None:
    """Returns `memory` or `disk space`, if a lack of either led to the error."""
    while error is not None:
        if isinstance(error, MemoryError):
            return "memory"
        if not isinstance(error, InputError):  # which may quote a user's text
            text = getattr(error, "strerror", None) or str(error)
            if NO_MEMORY.search(text):
                return "memory"
            if NO_DISK.search(text):
                return "disk space"
        error = error.__cause__ or error.__context__
    return None


def is_shortage(error: BaseException) -> bool:
    return isinstance(error, ShortageError) or lacking(error) is not None


@contextmanager
def naming_shortages() -> Iterator[None]:
    """Turns an error that a shortage led to into a `ShortageError` that says so."""
    try:
        yield
    except Exception as error:
        if isinstance(error, ShortageError) or not (resource := lacking(error)):
            raise
        detail = str(error).strip().partition("\n")[0]
        cause = f"there is not enough {resource}" + (f" ({detail})" if detail else "")
        raise ShortageError(f"{cause}. {REMEDIES[resource]}") from None


@contextmanager
def ignoring_damage() -> Iterator[None]:
    """Suppresses any error but a shortage, since a damaged file may break its reader in any way."""
    try:
        yield
    except Exception as error:
        if is_shortage(error):
            raise
