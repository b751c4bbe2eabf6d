"""Nearest-neighbour normalisation (Chowdhury et al. 2024): an item that fits many queries sinks."""

import hashlib
from collections import defaultdict
from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING

import numpy as np

if TYPE_CHECKING:
    from crossground.retrieval.collection import Samples

WEIGHT, NEIGHBOURS = 0.5, 16  # where nothing is validated: the middle of `normalised`'s grid
BLOCK_CELLS = 8_000_000
NO_PICTURE = 0  # in place of a fingerprint

# Each is an item's row, and the column of a reference that describes that very item.
Partners = Sequence[tuple[int, int]]


def nearest_levels(
    similarity: Callable[[slice], np.ndarray],
    shape: tuple[int, int],
    neighbours: int,
    partners: Partners = (),
) -> np.ndarray:
    """Each item's level: its mean similarity to the reference queries that are nearest to it.

    Args:
        similarity: Gives a block of rows of the items x references matrix, which is never whole.
        shape: That of the whole matrix.
        neighbours: How many references set a level.
        partners: A picture must not sink for fitting its own texts, so these count as its average
            reference does.
    """
    (items, references), levels = shape, [np.empty(0)]
    step, count = max(1, BLOCK_CELLS // references), min(neighbours, references)
    rows, columns = np.array(partners, int).reshape(-1, 2).T
    for start in range(0, items, step):
        block = similarity(slice(start, start + step))
        if (inside := (start <= rows) & (rows < start + step)).any():
            described = rows[inside] - start
            block[described, columns[inside]] = block.mean(axis=1)[described]
        levels.append(np.partition(block, -count, axis=1)[:, -count:].mean(axis=1))
    return np.concatenate(levels)


def normalised(similarity: np.ndarray, levels: np.ndarray, weight: float) -> np.ndarray:
    """A queries x items similarity, less a share of how far each item's level lies above 1/2."""
    return similarity - weight * (levels - 0.5)


def described_pictures(texts: "Samples", pictures: "Samples") -> np.ndarray:
    """For each text, the fingerprint of its picture's vector, or `NO_PICTURE`."""
    row_of = {group: row for row, group in enumerate(pictures.groups.tolist())}
    found = [
        _fingerprint(pictures.vectors[row_of[group]]) if group in row_of else NO_PICTURE
        for group in texts.groups.tolist()
    ]
    return np.array(found, np.int64)


def partners_among(pictures: np.ndarray, described: np.ndarray) -> Partners:
    """Which of some pictures' vectors each text describes, from its `described_pictures`.

    A picture is known by its vector, so that it is found in a folder or a table too.
    """
    texts_of = defaultdict(list)
    for column, fingerprint in enumerate(described.tolist()):
        texts_of[fingerprint].append(column)
    return [
        (row, column)
        for row, vector in enumerate(pictures)
        for column in texts_of.get(_fingerprint(vector), ())
    ]


def _fingerprint(vector: np.ndarray) -> int:
    digest = hashlib.blake2b(vector.astype("<f4").tobytes(), digest_size=8).digest()
    return int.from_bytes(digest, "little", signed=True)
