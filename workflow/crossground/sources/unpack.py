"""Unpacks zip and tar archives without leaving the target folder or filling the disk."""

import gzip
import lzma
import shutil
import tarfile
import zipfile
import zlib
from collections.abc import Iterator
from functools import partial
from pathlib import Path, PurePosixPath
from typing import Any

from crossground.data.file_names import is_archive
from crossground.errors import InputError
from crossground.runtime.progress import progress
from crossground.store.atomic import atomic

DAMAGED = (
    zipfile.BadZipFile,
    tarfile.TarError,
    gzip.BadGzipFile,
    lzma.LZMAError,
    zlib.error,
    EOFError,
)


def unpack(archive: Path, target: Path, limit_gb: float) -> None:
    """Unpacks an archive.

    Archives directly inside `archive` are unpacked too, as when a data folder was zipped.
    """
    with atomic(target) as scratch:
        room = _extract(archive, scratch, int(limit_gb * 1e9))
        for inner in sorted(filter(is_archive, scratch.rglob("*"))):
            room = _extract(inner, inner.with_name(f"{inner.name}.unpacked"), room)
            inner.unlink()


def _extract(archive: Path, folder: Path, room: int) -> int:
    folder.mkdir()
    try:
        for name, size, opener in progress(_members(archive, room), f"Unpacking {archive.name}"):
            path = PurePosixPath(name.replace("\\", "/"))
            if path.is_absolute() or ".." in path.parts or ":" in path.parts[0]:
                raise InputError(f"{archive}: '{name}' would be written outside the folder")
            if "__MACOSX" in path.parts or path.name.startswith("._"):
                continue
            room -= size
            _require_room(archive, room)
            (folder / path).parent.mkdir(parents=True, exist_ok=True)
            with opener() as source, (folder / path).open("wb") as sink:
                shutil.copyfileobj(source, sink)
    except DAMAGED as error:
        raise InputError(f"{archive}: damaged or not an archive ({error})") from None
    return room


def _members(archive: Path, room: int) -> Iterator[tuple[str, int, Any]]:
    with archive.open("rb") as stream:
        is_zip = stream.read(4) == b"PK\x03\x04"  # one download's mirrors may differ in form
    if is_zip or archive.suffix.lower() == ".zip":
        with zipfile.ZipFile(archive) as zipped:
            _require_room(archive, room - sum(entry.file_size for entry in zipped.infolist()))
            for entry in zipped.infolist():
                if entry.flag_bits & 1:
                    raise InputError(f"{archive}: '{entry.filename}' needs a password")
                if not entry.is_dir():
                    yield entry.filename, entry.file_size, partial(zipped.open, entry)
        return
    with tarfile.open(archive) as tarred:
        for member in tarred:
            if member.isfile():
                yield member.name, member.size, partial(tarred.extractfile, member)
            elif not member.isdir():
                raise InputError(f"{archive}: '{member.name}' is a link or a device, not a file")


def _require_room(archive: Path, room: int) -> None:
    if room < 0:
        raise InputError(f"{archive}: unpacks to more than the limit; raise max_unpacked_gb")
