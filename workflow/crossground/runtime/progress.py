"""Progress for work that takes a while, quiet enough for a log file."""

import sys
from collections.abc import Iterable
from typing import TypeVar

from tqdm import tqdm

T = TypeVar("T")


def progress(
    items: Iterable[T], what: str, total: int | None = None, delay: float = 10
) -> Iterable[T]:
    interval = 0.5 if sys.stderr.isatty() else 30
    return tqdm(items, what, total, mininterval=interval, maxinterval=60, delay=delay)
