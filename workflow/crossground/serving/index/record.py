"""The index's file: for each picture, its status when it was read, and where its vector is."""

import os
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np

from crossground.data.photos import Listing
from crossground.store.arrays import read_arrays, write_arrays
from crossground.store.namespace import UNREADABLE
from crossground.store.shards import Place

UNKNOWN, REFUSED = -1, -2  # in place of a pack's number


@dataclass
class Record:
    """`places` has each file's pack, as its number in `packs`, and its row there."""

    names: list[str]
    statuses: np.ndarray
    places: np.ndarray
    packs: dict[str, int] = field(default_factory=dict)
    faults: dict[str, str] = field(default_factory=dict)

    @classmethod
    def empty(cls, listing: Listing) -> "Record":
        statuses = np.array(listing.statuses, np.int64).reshape(-1, 3)
        return cls(listing.names, statuses, np.full((len(statuses), 2), UNKNOWN))

    def recall(self, path: Path, store: Path) -> bool:
        """Takes over what the saved record knows of files and packs that are as they were.

        Returns whether it lists other files than this one.
        """
        with suppress(*UNREADABLE):
            saved, notes = read_arrays(path)
            rows = np.arange(len(self.names))
            if differs := saved["names"].tobytes() != self._joined():
                names = os.fsdecode(saved["names"].tobytes()).split("\0")
                row_of = {name: row for row, name in enumerate(names)}
                rows = np.array([row_of.get(name, -1) for name in self.names])
            lost = [
                n for n, (name, *sign) in enumerate(notes["packs"]) if _sign(store / name) != sign
            ]
            same = (rows >= 0) & (saved["statuses"][rows] == self.statuses).all(axis=1)
            same &= ~np.isin(saved["places"][rows, 0], lost)
            self.places = np.where(same[:, None], saved["places"][rows], UNKNOWN)
            self.packs = {name: n for n, (name, *_) in enumerate(notes["packs"])}
            refused = (self.names[n] for n in np.flatnonzero(self.places[:, 0] == REFUSED))
            self.faults = {name: notes["faults"][name] for name in refused}
            return bool(differs)
        self.places[:], self.packs, self.faults = UNKNOWN, {}, {}
        return True

    def save(self, path: Path, settled: int) -> None:
        """A file that changed after the time `settled` could do so again unseen, so is left out."""
        places = np.where(self.statuses[:, 2:] < settled, self.places, UNKNOWN)
        stored, names = places[:, 0] >= 0, list(self.packs)
        used, places[stored, 0] = np.unique(places[stored, 0], return_inverse=True)
        packs = [[names[n], *_sign(path.parent / names[n])] for n in used]
        arrays = {"names": np.frombuffer(self._joined(), np.uint8), "statuses": self.statuses}
        with suppress(OSError):  # the search can go on without it
            write_arrays(path, arrays | {"places": places}, packs=packs, faults=self.faults)

    def unknown(self) -> np.ndarray:
        return np.flatnonzero(self.places[:, 0] == UNKNOWN)

    def place(self, numbers: list[int], place: Place) -> None:
        self.places[numbers] = self.packs.setdefault(place.pack.name, len(self.packs)), place.start

    def refuse(self, number: int, cause: str, lasting: bool = True) -> None:
        self.faults[self.names[number]] = cause
        self.places[number] = REFUSED if lasting else UNKNOWN

    def by_pack(self) -> Iterator[tuple[str, np.ndarray, np.ndarray]]:
        """Each pack's name, the files that it holds, and their rows in it."""
        order = np.argsort(self.places[:, 0], kind="stable")
        names = list(self.packs)
        packs, starts = np.unique(self.places[order, 0], return_index=True)
        for pack, numbers in zip(packs, np.split(order, starts[1:]), strict=False):
            if pack >= 0:
                yield names[pack], numbers, self.places[numbers, 1]

    def _joined(self) -> bytes:
        return os.fsencode("\0".join(self.names))


def _sign(pack: Path) -> list[int]:
    with suppress(OSError):
        return [(status := pack.stat()).st_size, status.st_mtime_ns]
    return []
