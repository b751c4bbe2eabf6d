"""Sharded arrays in which each id owns a run of rows, read by id through a memory map."""

import json
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from crossground.errors import InputError
from crossground.storage import array_notes, write_arrays

DTYPES = {"F16": "<f2", "F32": "<f4", "F64": "<f8", "I32": "<i4", "I64": "<i8", "BOOL": "?"}


def shard_slice(total: int, shard: int, shards: int) -> slice:
    return slice(total * shard // shards, total * (shard + 1) // shards)


def write_shard(
    path: str | Path,
    ids: Sequence[str],
    arrays: Mapping[str, np.ndarray],
    counts: Sequence[int] | None = None,
    **notes: Any,
) -> None:
    """Id `ids[i]` owns the next `counts[i]` rows (one by default) of every array."""
    counts = [1] * len(ids) if counts is None else [int(count) for count in counts]
    for name, array in arrays.items():
        if len(array) != sum(counts):
            raise ValueError(f"{name} has {len(array)} rows, but its ids own {sum(counts)}")
        if not np.isfinite(array).all():
            raise InputError(f"{path}: the encoder gave NaN or infinite {name}")
    write_arrays(path, arrays, ids=list(ids), counts=counts, **notes)


class Shards:
    """Reads rows by id. A map lasts for one read, so memory does not grow with the data."""

    def __init__(self, paths: Iterable[str | Path]) -> None:
        self.paths = [Path(path) for path in paths]
        self.notes: dict[str, Any] = {}
        self._places: dict[str, tuple[int, int, int]] = {}
        self._layouts = []
        for shard, path in enumerate(self.paths):
            self.notes = array_notes(path)
            self._layouts.append(_layout(path))
            start = 0
            for key, count in zip(self.notes.pop("ids"), self.notes.pop("counts"), strict=True):
                if key in self._places:
                    raise InputError(f"{path}: id '{key}' is also in another shard")
                self._places[key] = (shard, start, start + count)
                start += count

    def __contains__(self, key: str) -> bool:
        return key in self._places

    @property
    def ids(self) -> list[str]:
        return list(self._places)

    def rows(self, key: str, name: str = "vectors") -> np.ndarray:
        shard, start, stop = self._place(key)
        return np.array(self._map(shard, name)[start:stop])

    def matrix(self, keys: Iterable[str], name: str = "vectors") -> np.ndarray:
        """One float32 row for each key, in the order asked for."""
        places = np.array([self._place(key) for key in keys], dtype=int).reshape(-1, 3)
        width = max(layout[name][2][-1] for layout in self._layouts)
        result = np.empty((len(places), width), np.float32)
        for shard in np.unique(places[:, 0]):
            here = places[:, 0] == shard
            result[here] = self._map(shard, name)[places[here, 1]]
        return result

    def _place(self, key: str) -> tuple[int, int, int]:
        if key not in self._places:
            raise InputError(
                f"{self.paths[0].parent}: no rows for id '{key}'. These files were made from "
                "other tables; delete them and run again."
            )
        return self._places[key]

    def _map(self, shard: int, name: str) -> np.ndarray:
        offset, dtype, shape = self._layouts[shard][name]
        if 0 in shape:
            return np.empty(shape, dtype)
        return np.memmap(self.paths[shard], dtype, "r", offset, shape)


def _layout(path: Path) -> dict[str, tuple[int, np.dtype, tuple[int, ...]]]:
    """Offset, type and shape of each array, from the safetensors header."""
    with path.open("rb") as stream:
        size = int.from_bytes(stream.read(8), "little")
        header = json.loads(stream.read(size))
    del header["__metadata__"]
    return {
        name: (8 + size + at["data_offsets"][0], np.dtype(DTYPES[at["dtype"]]), tuple(at["shape"]))
        for name, at in header.items()
    }
