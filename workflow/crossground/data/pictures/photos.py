"""Finds every photo below a folder."""

import os
from collections import deque
from typing import NamedTuple

from crossground.data.file_names import IMAGE_SUFFIXES

# Bins and thumbnails of network drives, Windows and archivers. Names with a leading dot are too.
NOT_ALBUMS = frozenset(
    """@eadir #recycle #snapshot @recycle @recently-snapshot @__thumb $recycle.bin recycler
    __macosx lost+found""".split()
) | {"system volume information"}
UNREAD_SUFFIXES = tuple(".cr2 .cr3 .nef .arw .raf .orf .rw2 .pef .srw .dng .jxl .svg".split())


class Listing(NamedTuple):
    """Files by their path from the folder, and the cause for each that was left out.

    `statuses` has three numbers for each name: its size, and the times of the last change to its
    contents and to its entry. No program can set the last one back.
    """

    names: list[str]
    statuses: list[int]
    skipped: dict[str, str]

    def add(self, name: str, status: os.stat_result) -> None:
        self.names.append(name)
        self.statuses.extend((status.st_size, status.st_mtime_ns, status.st_ctime_ns))


def list_photos(folder: str) -> Listing:
    """Links are followed. An album that is reached twice is listed once, by its real path if that
    lies in the folder."""
    found, seen, waiting = Listing([], [], {}), set(), deque([""])
    while waiting:
        start = waiting.popleft()
        path = os.path.join(folder, start)  # noqa: PTH118, since paths are slow by the 100,000
        try:
            status = os.stat(path)  # noqa: PTH116
            if (identity := (status.st_dev, status.st_ino)) in seen:
                continue
            seen.add(identity)
            with os.scandir(path) as scanned:
                entries = sorted(scanned, key=lambda entry: entry.name)
        except OSError as error:
            found.skipped[start] = f"the folder cannot be read ({error.strerror})"
            continue
        albums: list[str] = []
        for entry in entries:
            name, lower = start + entry.name, entry.name.lower()
            if lower[0] == "." or lower in NOT_ALBUMS:
                continue
            try:
                if entry.is_dir():
                    (waiting if entry.is_symlink() else albums).append(f"{name}/")
                elif entry.is_file() and lower.endswith(IMAGE_SUFFIXES):
                    found.add(name, entry.stat())
                elif lower.endswith(UNREAD_SUFFIXES):
                    found.skipped[name] = "this format is not read; export it as JPEG"
                elif entry.is_symlink():
                    entry.stat()  # raises if the link leads nowhere
            except OSError as error:
                found.skipped[name] = f"it cannot be reached ({error.strerror})"
        waiting.extendleft(reversed(albums))
    return found
