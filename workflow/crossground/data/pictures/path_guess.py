"""Guesses what a path that leads nowhere was meant to be."""

import os
from itertools import islice, takewhile
from pathlib import Path

from crossground.store.walking import walk

MAX_FOLDERS = 500  # in each search, so that the error stays quick


def prefix_guess(missing: Path) -> str | None:
    """Names a file of the same name nearby, and how the two paths' starts differ."""
    nearest = next(filter(os.path.isdir, missing.parents), Path())
    for root in dict.fromkeys([nearest, nearest.parent]):
        shallow_first = islice(walk(root, is_put_off=lambda folder: True), MAX_FOLDERS)
        beside = (root / folder.prefix / missing.name for folder in shallow_first)
        if namesakes := list(filter(os.path.isfile, beside)):
            found = max(namesakes, key=lambda path: _shared_ending(path, missing))
            shared = _shared_ending(found, missing)
            right, wrong = (Path(*path.parts[:-shared]) for path in (found, missing))
            return f"did you mean {found}? Then the paths start from '{right}', not '{wrong}'"
    return None


def _shared_ending(first: Path, second: Path) -> int:
    steps = zip(reversed(first.parts), reversed(second.parts), strict=False)
    return len(list(takewhile(lambda pair: pair[0] == pair[1], steps)))
