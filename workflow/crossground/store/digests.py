"""Hashes of content. A ledger spares reading a file again while its status is the same."""

import hashlib
import json
import time
from collections.abc import Iterable, Mapping
from contextlib import suppress
from pathlib import Path
from typing import Any

from crossground.shortage import ignoring_damage
from crossground.store.atomic import write_text
from crossground.store.place import writable_store
from crossground.store.walking import files_below

LEDGERS = "digests"
LENGTH = 32
SEAL = "seal"  # a ledger's digest of its other entries
SETTLED_NS = 2 * 10**9  # a younger file could change again within one tick of a coarse clock


def digest(*values: Any) -> str:
    """Hashes values that fit in JSON."""
    return hashlib.sha256(json.dumps(values, sort_keys=True).encode()).hexdigest()[:LENGTH]


def bytes_digest(content: bytes) -> str:
    return hashlib.sha256(content).hexdigest()[:LENGTH]


def file_digest(path: str | Path) -> str:
    with Path(path).open("rb") as stream:
        return hashlib.file_digest(stream, "sha256").hexdigest()[:LENGTH]


def content_digest(path: str | Path, store: Path, without: Iterable[str] = ()) -> str:
    """Hashes a file, or the names and contents in a folder, wherever it lies."""
    path = Path(path)
    found = files_below(path) if path.is_dir() else [path]
    named = {file.relative_to(path).as_posix(): file for file in found if file.name not in without}
    return digest(file_digests(named, path, store))


def file_digests(
    files: Mapping[str, str | Path], ledger_name: Path, store: Path
) -> dict[str, str | None]:
    """Returns each file's digest by its name, or None if it cannot be read."""
    ledger = Path(LEDGERS, f"{digest(str(ledger_name.resolve()))}.json")
    writable = writable_store(store, LEDGERS)
    known: dict[str, str] = {}
    for folder in (writable, store):
        with ignoring_damage():
            known = known or read_ledger(folder / ledger)
    found: dict[str, str | None] = dict.fromkeys(files)
    kept, settled = {}, time.time_ns() - SETTLED_NS
    for name, path in files.items():
        with suppress(OSError):
            status = Path(path).stat()
            # No program can set the change time back, as `cp -p` does the modification time.
            sign = f"{status.st_ino} {status.st_size} {status.st_mtime_ns} {status.st_ctime_ns}"
            found[name] = content = known.get(sign) or file_digest(path)
            if status.st_ctime_ns < settled:
                kept[sign] = content
    if kept != known:
        with suppress(OSError):
            write_text(writable / ledger, json.dumps(kept | {SEAL: digest(kept)}))
    return found


def read_ledger(path: Path) -> dict[str, str]:
    """Returns each file's digest by its status. It fails if the ledger is damaged."""
    known: dict[str, str] = json.loads(path.read_bytes())
    if known.pop(SEAL) != digest(known):
        raise ValueError(f"{path}: wrong checksum")
    return known
