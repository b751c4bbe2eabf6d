"""Finds files that have the same bytes."""

import os
from collections import Counter
from collections.abc import Sequence
from pathlib import Path

from crossground.store.digests import file_digest

REMEDY = "Keep all copies of a picture in one split."


def first_copies(paths: Sequence[str | Path]) -> list[int]:
    """For each file, the place of the first one with its bytes. Only those of one size are read."""
    sizes = list(map(os.path.getsize, paths))
    counts = Counter(sizes)
    first: dict[object, int] = {}
    return [
        first.setdefault(file_digest(path) if counts[size] > 1 else size, number)
        for number, (path, size) in enumerate(zip(paths, sizes, strict=True))
    ]


def copies_across_splits(images: Sequence[tuple[Path, str | None]]) -> dict[int, str]:
    """The fault of each image, by its place, that repeats an earlier one of another split."""
    if len({split for _, split in images}) < 2:
        return {}
    firsts = (images[number] for number in first_copies([path for path, _ in images]))
    return {
        number: f"{own[0]} in {own[1]} is a copy of {first[0]} in {first[1]}"
        for number, (own, first) in enumerate(zip(images, firsts, strict=True))
        if own[1] != first[1]
    }
