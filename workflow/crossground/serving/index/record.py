"""The index's file: for each picture, its status when it was read, and where its vector is."""

import os
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np

from crossground.data.pictures.photos import Listing
from crossground.shortage import ignoring_damage
from crossground.store.arrays import Arrays
from crossground.store.sealed import read_sealed, write_sealed
from crossground.store.shards import Place

UNKNOWN, REFUSED = -1, -2  # in place of a pack's number


@dataclass
class IndexRecord:
    """What is known of the files of one index.

    `places` has each file's pack (by its number in `packs`), its row there, and its checksum.
    """

    names: list[str]
    statuses: np.ndarray
    places: np.ndarray
    packs: dict[str, int] = field(default_factory=dict)
    faults: dict[str, str] = field(default_factory=dict)

    @classmethod
    def empty(cls, listing: Listing) -> "IndexRecord":
        statuses = np.array(listing.statuses, np.int64).reshape(-1, 3)
        return cls(listing.names, statuses, np.full((len(statuses), 3), UNKNOWN))

    def recall(self, paths: Iterable[Path]) -> bool:
        """Takes over what the first intact record at `paths` knows of files that are as they were.

        Returns whether it lists other files than this one.
        """
        for path in paths:
            with ignoring_damage():
                return self._take_over(*read_sealed(path))
        self.places[:], self.packs, self.faults = UNKNOWN, {}, {}
        return True

    def _take_over(self, saved: Arrays, notes: dict[str, Any]) -> bool:
        rows = np.arange(len(self.names))
        if differs := saved["names"].tobytes() != self._joined():
            names = os.fsdecode(saved["names"].tobytes()).split("\0")
            row_of = {name: row for row, name in enumerate(names)}
            rows = np.array([row_of.get(name, -1) for name in self.names])
        same = (rows >= 0) & (saved["statuses"][rows] == self.statuses).all(axis=1)
        self.places = np.where(same[:, None], saved["places"][rows], UNKNOWN)
        self.packs = {name: n for n, name in enumerate(notes["packs"])}
        refused = (self.names[n] for n in np.flatnonzero(self.places[:, 0] == REFUSED))
        self.faults = {name: notes["faults"][name] for name in refused}
        return bool(differs)

    def save(self, path: Path, settled: int) -> None:
        """Writes the record. A file that changed after the time `settled` is left out, since it
        could change again unseen."""
        places = np.where(self.statuses[:, 2:] < settled, self.places, UNKNOWN)
        stored, names = places[:, 0] >= 0, list(self.packs)
        used, places[stored, 0] = np.unique(places[stored, 0], return_inverse=True)
        packs = [names[n] for n in used]
        arrays = {"names": np.frombuffer(self._joined(), np.uint8), "statuses": self.statuses}
        write_sealed(path, arrays | {"places": places}, packs=packs, faults=self.faults)

    def unknown(self) -> np.ndarray:
        return np.flatnonzero(self.places[:, 0] == UNKNOWN)

    def place(self, numbers: list[int], place: Place) -> None:
        pack = self.packs.setdefault(place.pack.name, len(self.packs))
        self.places[numbers] = pack, place.start, place.check

    def forget(self, numbers: np.ndarray) -> None:
        self.places[numbers] = UNKNOWN

    def is_refused(self, number: int) -> bool:
        """Whether the file itself is at fault, so that it is not read again."""
        return bool(self.places[number, 0] == REFUSED)

    def refuse(self, number: int, cause: str, lasting: bool = True) -> None:
        self.faults[self.names[number]] = cause
        self.places[number] = REFUSED if lasting else UNKNOWN

    def by_pack(self) -> Iterator[tuple[str, np.ndarray]]:
        """Each pack's name, and the files that it holds."""
        order = np.argsort(self.places[:, 0], kind="stable")
        names = list(self.packs)
        packs, starts = np.unique(self.places[order, 0], return_index=True)
        for pack, numbers in zip(packs, np.split(order, starts[1:]), strict=False):
            if pack >= 0:
                yield names[pack], numbers

    def _joined(self) -> bytes:
        return os.fsencode("\0".join(self.names))
