"""Walks a tree of folders, following links but never in a circle."""

import os
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

Entry = os.DirEntry[str]


class Folder(NamedTuple):
    """One folder of a walk.

    Attributes:
        prefix: Its path from the root, which ends in a slash. The root's is empty.
        files: All in it but the folders, by name. Hidden files and dead links are among them.
        error: Why it could not be read, if so.
    """

    prefix: str
    files: list[Entry]
    error: OSError | None = None


def walk(
    root: str | Path,
    *,
    skip: Iterable[Path] = (),
    is_ignored: Callable[[Entry], bool] = lambda folder: False,
    is_put_off: Callable[[Entry], bool] = lambda folder: False,
) -> Iterator[Folder]:
    """Yields each folder once, depth first and by name. Hidden folders are not entered.

    Args:
        skip: Folders that are not entered, by whichever path they are reached.
        is_ignored: Tells other folders that are not entered.
        is_put_off: Tells folders that are entered only after all that are already waiting.
    """
    seen, waiting = set(), deque([""])
    for skipped in skip:
        with suppress(OSError):
            seen.add(_identity(skipped))
    while waiting:
        prefix = waiting.popleft()
        path = Path(root, prefix)
        try:
            if (identity := _identity(path)) in seen:
                continue
            seen.add(identity)
            with os.scandir(path) as scanned:
                entries = sorted(scanned, key=lambda entry: entry.name)
        except OSError as error:
            yield Folder(prefix, [], error)
            continue
        files, next_folders = [], list[str]()
        for entry in entries:
            if not _is_folder(entry):
                files.append(entry)
            elif not (entry.name.startswith(".") or is_ignored(entry)):
                (waiting if is_put_off(entry) else next_folders).append(f"{prefix}{entry.name}/")
        waiting.extendleft(reversed(next_folders))
        yield Folder(prefix, files)


def files_below(root: Path, skip: Iterable[Path] = ()) -> Iterator[Path]:
    """Yields every file that is neither hidden nor in a folder to `skip`."""
    for folder in walk(root, skip=skip):
        names = (entry.name for entry in folder.files if not entry.name.startswith("."))
        yield from (root / (folder.prefix + name) for name in names)


def _identity(folder: Path) -> tuple[int, int]:
    status = folder.stat()
    return status.st_dev, status.st_ino


def _is_folder(entry: Entry) -> bool:
    try:
        return entry.is_dir()
    except OSError:  # a link to itself, or to a place that may not be read
        return False
