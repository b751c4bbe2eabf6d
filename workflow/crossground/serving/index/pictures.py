"""Keeps the vectors of a set of picture files up to date.

The vectors are the feature store's. The record beside them says where each file's is, and by what
status the file was known, so that an unchanged file is not even read. The record and each vector
are checked as they are loaded, and what is damaged is made again.
"""

import threading
import time
from collections import deque
from collections.abc import Iterator
from contextlib import contextmanager
from functools import lru_cache
from itertools import chain
from pathlib import Path

import numpy as np

from crossground.data.pictures.images import read_image_bytes
from crossground.data.pictures.photos import Listing
from crossground.errors import InputError, show_notice
from crossground.runtime.hardware import device_kind
from crossground.runtime.progress import progress
from crossground.serving.index.record import IndexRecord
from crossground.serving.search.search_model import SearchModel
from crossground.shortage import ShortageError, ignoring_damage
from crossground.store.arrays import Arrays
from crossground.store.digests import SETTLED_NS, bytes_digest, digest
from crossground.store.namespace import StoreError
from crossground.store.shards import Place, mapped_arrays, row_checksums
from crossground.version import __version__

BATCH = {"cpu": 4, "cuda": 32, "mps": 16}


class PictureVectors:
    """The files of `listing`, whose names start at `root`. `identity` names their record.

    Attributes:
        vectors: A row for each file, valid where `ready` is. Other threads may read both meanwhile.
    """

    def __init__(self, model: SearchModel, root: str, listing: Listing, identity: object) -> None:
        self.model, self.root, self.listing = model, root, listing
        self.store = model.images.namespace
        name = f"index-{digest(identity, __version__)}.safetensors"
        self.paths = [folder / name for folder in self.store.folders]
        self.record = IndexRecord.empty(listing)
        self.vectors = np.empty((len(listing.names), 0), np.float32)
        self.ready = np.zeros(len(listing.names), bool)

    def file(self, number: int) -> str:
        return str(Path(self.root, self.listing.names[number]))

    @property
    def skipped(self) -> dict[str, str]:
        return self.listing.skipped | dict(self.record.faults)

    def update(self, stop: threading.Event | None = None) -> None:
        """Reads what is new or changed. An interruption keeps what was done."""
        changed = self.record.recall(self.paths)
        self._load()
        self.store.mark_used()
        if not changed and not len(self.record.unknown()):
            return
        path = self.paths[0]
        with self.store.turn(f".{path.stem}.lock", "Waiting for another search of these photos"):
            self.record.recall(self.paths)
            self._load()
            try:
                self._read(self.record.unknown(), stop or threading.Event())
            finally:
                with _going_on_unstored():
                    self.store.write(lambda: self.record.save(path, time.time_ns() - SETTLED_NS))

    def _load(self) -> None:
        """Loads the vectors that the record knows of. It forgets those that are lost or damaged."""
        packs = {pack.name: pack for pack in self.store.packs()}
        for name, held in self.record.by_pack():
            if not len(numbers := held[~self.ready[held]]):
                continue
            _, starts, checks = self.record.places[numbers].T
            with ignoring_damage():
                rows = mapped_arrays(packs[name])["vectors"][starts]
                if (intact := row_checksums("vectors", rows) == checks).all():
                    self._set(numbers, rows)
                elif intact.any():
                    self._set(numbers[intact], rows[intact])
            self.record.forget(numbers[~self.ready[numbers]])

    def _set(self, numbers: np.ndarray | list[int], rows: np.ndarray) -> None:
        if not self.vectors.shape[1]:
            self.vectors = np.zeros((len(self.ready), rows.shape[-1]), np.float32)
        self.vectors[numbers] = rows
        self.ready[numbers] = True

    def _read(self, numbers: np.ndarray, stop: threading.Event) -> None:
        copies: dict[str, list[int]] = {}  # the files with each content that the store lacks
        missing = self._missing(numbers, copies, stop)
        if (first := next(missing, None)) is None:
            return  # so no model is loaded
        places: dict[str, Place] = {}
        encoded = self._encoded(chain([first], missing), copies)
        try:
            with _going_on_unstored():
                self.store.add(encoded, places)
            deque(encoded, maxlen=0)  # what the store had no room for is still searched
        finally:
            for key, place in places.items():
                self.record.place(copies[key], place)
        for first_copy, *others in copies.values():
            for number in others:
                if self.ready[first_copy]:
                    self._set([number], self.vectors[first_copy])
                elif cause := self.record.faults.get(self.listing.names[first_copy]):
                    self.record.refuse(number, cause, self.record.is_refused(first_copy))

    def _missing(
        self, numbers: np.ndarray, copies: dict[str, list[int]], stop: threading.Event
    ) -> Iterator[tuple[str, bytes]]:
        stored = self.store.listing() if len(numbers) else {}
        opened = lru_cache(8)(mapped_arrays)
        for number in progress(numbers.tolist(), "Reading new photos", delay=2):
            if stop.is_set():
                return
            try:
                content = read_image_bytes(self.file(number))
            except InputError as error:
                self.record.refuse(number, self._cause(number, error), lasting=False)
                continue
            place = stored.get(key := bytes_digest(content))
            with ignoring_damage():
                if place and place.is_intact(opened(place.pack)):
                    self._set([number], opened(place.pack)["vectors"][place.start])
                    self.record.place([number], place)
                    continue
            copies.setdefault(key, []).append(number)
            if len(copies[key]) == 1:
                yield key, content

    def _encoded(
        self, missing: Iterator[tuple[str, bytes]], copies: dict[str, list[int]]
    ) -> Iterator[tuple[str, Arrays]]:
        keys: deque[str] = deque()

        def files() -> Iterator[tuple[str, bytes]]:
            for key, content in missing:
                keys.append(key)
                yield self.file(copies[key][0]), content

        batch_size = BATCH[device_kind(self.model.images.device)]
        for row in self.model.encode_files(files(), batch_size):
            number = copies[key := keys.popleft()][0]
            if isinstance(row, InputError):
                lasting = not isinstance(row, ShortageError)
                self.record.refuse(number, self._cause(number, row), lasting)
            else:
                self._set([number], row)
                yield key, {"vectors": row[None]}

    def _cause(self, number: int, error: InputError) -> str:
        return str(error).removeprefix(f"{self.file(number)}: ")


@contextmanager
def _going_on_unstored() -> Iterator[None]:
    """A search needs only the vectors in memory."""
    try:
        yield
    except StoreError as error:
        show_notice(str(error))
