"""One encoder's part of the store: whole, immutable files (packs) of entries found by key."""

import json
import os
import time
import uuid
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from itertools import groupby
from pathlib import Path
from typing import Any, TypeVar

import numpy as np
from safetensors import SafetensorError

from crossground.errors import InputError
from crossground.runtime.progress import progress
from crossground.store.arrays import Arrays, array_notes
from crossground.store.atomic import write_text
from crossground.store.digests import digest
from crossground.store.locks import turn
from crossground.store.place import VARIABLE
from crossground.store.shards import Place, checksum, mapped_arrays, write_shard

DESCRIPTION = "namespace.json"
FLUSH_SECONDS, FLUSH_BYTES = 45, 128 << 20
UNREADABLE = (OSError, ValueError, KeyError, TypeError)

T = TypeVar("T")


class Namespace:
    """`identity` is all that decides an entry besides its key; `label` names it for people.

    An entry is some arrays with the same number of rows.
    """

    def __init__(self, store: Path, identity: Mapping[str, Any], label: str) -> None:
        self.folder = store / f"{identity['role']}-{identity['kind']}-{digest(identity)[:16]}"
        self._description = json.dumps({"label": label, **identity}, indent=2)
        self.encoded = self.reused = 0

    def fill(
        self,
        items: Mapping[str, T],
        encode: Callable[[list[T]], Iterable[Arrays]],
        ahead: Callable[[], Mapping[str, T]] = dict,
    ) -> dict[str, Place]:
        """Where each item's entry is, by key, once `encode` has given those that were missing.

        If anything is missing, so that a model is loaded, the items `ahead` are encoded too.
        """
        places = self.find(items)
        if missing := sorted(items.keys() - places.keys()):
            self.create()
            lock = self.folder / f".{digest(missing)}.lock"
            with turn(lock, "Waiting for a job that is encoding the same items"):
                places |= self.find(set(missing))
                self.reused += len(places)
                if work := {key: item for key, item in items.items() if key not in places}:
                    further = {key: item for key, item in ahead().items() if key not in items}
                    done = self.find(further, checked=False) if further else {}
                    work |= {key: item for key, item in further.items() if key not in done}
                    encoded = progress(encode(list(work.values())), "Encoding", len(work))
                    self.add(zip(work, encoded, strict=True), places)
                lock.unlink(missing_ok=True)
        else:
            self.reused += len(places)
            self.mark_used()
        return places

    def create(self) -> None:
        with self.writing():
            self.folder.mkdir(parents=True, exist_ok=True)
            write_text(self.folder / DESCRIPTION, self._description)

    def mark_used(self) -> None:
        with suppress(OSError):
            os.utime(self.folder / DESCRIPTION)  # pruning goes by this time

    def listing(self) -> dict[str, Place]:
        """Every key's latest entry, unchecked."""
        found: dict[str, Place] = {}
        for pack in packs_in(self.folder):
            with suppress(*UNREADABLE):
                found.update(entries(pack))
        return found

    def find(self, keys: Collection[str], checked: bool = True) -> dict[str, Place]:
        """The keys that have an intact entry. A damaged entry or pack counts as absent."""
        found: dict[str, Place] = {}
        for pack in packs_in(self.folder):
            with suppress(*UNREADABLE):
                arrays = mapped_arrays(pack)
                for key, place in entries(pack):
                    wanted = key in keys and key not in found
                    if wanted and (not checked or place.is_intact(arrays)):
                        found[key] = place
        return found

    def add(self, encoded: Iterable[tuple[str, Arrays]], places: dict[str, Place]) -> None:
        """Stores entries by key as they come, and notes in `places` where each went."""
        waiting: dict[str, Arrays] = {}
        size, since = 0, time.monotonic()
        try:
            for key, entry in encoded:
                if not all(np.isfinite(array).all() for array in entry.values()):
                    raise InputError("the encoder gave NaN or infinity; try precision: float32")
                waiting[key] = entry
                size += sum(array.nbytes for array in entry.values())
                if size >= FLUSH_BYTES or time.monotonic() - since >= FLUSH_SECONDS:
                    full, waiting, size, since = waiting, {}, 0, time.monotonic()
                    places |= self._write_pack(full)
        finally:  # what was finished before an error or Ctrl-C is kept
            if waiting:
                places |= self._write_pack(waiting)

    def _write_pack(self, finished: Mapping[str, Arrays]) -> dict[str, Place]:
        # Older packs sort first, so that every reader takes the same one of two equal entries.
        pack = self.folder / f"{time.time_ns():020}-{uuid.uuid4().hex[:8]}.safetensors"
        names = list(next(iter(finished.values())))
        arrays = {name: np.concatenate([own[name] for own in finished.values()]) for name in names}
        counts = [len(own[names[0]]) for own in finished.values()]
        checks = [checksum(own) for own in finished.values()]
        with self.writing():
            write_shard(pack, list(finished), arrays, counts, checks=checks)
        self.encoded += len(finished)
        return dict(entries(pack))

    @contextmanager
    def writing(self) -> Iterator[None]:
        try:
            yield
        except (OSError, SafetensorError) as error:
            raise InputError(
                f"{self.folder.parent}: cannot write to the feature store ({error}). What it holds "
                f"is kept. Free some room (crossground cache), or set feature_store or {VARIABLE}."
            ) from None


def packs_in(folder: Path) -> list[Path]:
    return sorted(folder.glob("[0-9]*.safetensors"))


def entries(pack: Path) -> Iterator[tuple[str, Place]]:
    notes, start = array_notes(pack), 0
    for key, count, check in zip(notes["ids"], notes["counts"], notes["checks"], strict=True):
        yield key, Place(pack, start, start + count, check)
        start += count


def read_entries(places: Sequence[Place]) -> list[Arrays]:
    """Copies, read a pack at a time, since every map holds a file open."""
    found: dict[Place, Arrays] = {}
    for pack, own in groupby(sorted(set(places)), lambda place: place.pack):
        arrays = mapped_arrays(pack)
        found |= {
            at: {name: np.array(rows) for name, rows in at.rows(arrays).items()} for at in own
        }
    return [found[place] for place in places]
