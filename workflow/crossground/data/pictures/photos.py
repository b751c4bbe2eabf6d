"""Finds every photo below a folder."""

import os
from itertools import filterfalse
from typing import NamedTuple

from crossground.data.file_names import IMAGE_SUFFIXES
from crossground.store.walking import Entry, walk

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
    """Lists the photos below a folder, following links.

    An album that is reached twice is listed once, by its real path if that lies in the folder.
    """
    found = Listing([], [], {})
    for album in walk(folder, is_ignored=_is_clutter, is_put_off=Entry.is_symlink):
        if album.error:
            found.skipped[album.prefix] = f"the folder cannot be read ({album.error.strerror})"
        for entry in filterfalse(_is_clutter, album.files):
            name, lower = album.prefix + entry.name, entry.name.lower()
            try:
                if entry.is_file() and lower.endswith(IMAGE_SUFFIXES):
                    found.add(name, entry.stat())
                elif lower.endswith(UNREAD_SUFFIXES):
                    found.skipped[name] = "this format is not read; export it as JPEG"
                elif entry.is_symlink():
                    entry.stat()  # raises if the link leads nowhere
            except OSError as error:
                found.skipped[name] = f"it cannot be reached ({error.strerror})"
    return found


def _is_clutter(entry: Entry) -> bool:
    return entry.name[0] == "." or entry.name.lower() in NOT_ALBUMS
