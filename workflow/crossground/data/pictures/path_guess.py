"""Guesses what a path that leads nowhere was meant to be."""

import os
from collections import deque
from collections.abc import Iterator
from contextlib import suppress
from itertools import islice, takewhile
from pathlib import Path

MAX_FOLDERS = 500  # in each search, so that the error stays quick


def prefix_guess(missing: Path) -> str | None:
    """Names a file of the same name nearby, and how the two paths' starts differ."""
    nearest = next(filter(os.path.isdir, missing.parents), Path())
    for root in dict.fromkeys([nearest, nearest.parent]):
        beside = (folder / missing.name for folder in islice(_folders(root), MAX_FOLDERS))
        if namesakes := list(filter(os.path.isfile, beside)):
            found = max(namesakes, key=lambda path: _shared_ending(path, missing))
            shared = _shared_ending(found, missing)
            right, wrong = (Path(*path.parts[:-shared]) for path in (found, missing))
            return f"did you mean {found}? Then the paths start from '{right}', not '{wrong}'"
    return None


def _folders(root: Path) -> Iterator[Path]:
    """Shallow ones first, and no hidden ones."""
    waiting = deque([root])
    while waiting:
        yield (folder := waiting.popleft())
        with suppress(OSError), os.scandir(folder) as entries:
            names = [entry.name for entry in entries if entry.is_dir() and entry.name[0] != "."]
            waiting.extend(folder / name for name in sorted(names))


def _shared_ending(first: Path, second: Path) -> int:
    steps = zip(reversed(first.parts), reversed(second.parts), strict=False)
    return len(list(takewhile(lambda pair: pair[0] == pair[1], steps)))
