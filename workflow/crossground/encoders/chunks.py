"""Encodes texts of any length with a network that reads only so many tokens."""

import re
from collections.abc import Callable, Sequence
from itertools import islice

import numpy as np

BOUNDARIES = (re.compile(r"(?<=[.!?。])\s+"), re.compile(r"\s+"), re.compile(r"(?<=.)(?=.)"))
MOST_CHARACTERS, MOST_CHUNKS = 20_000, 200  # of one text; each chunk costs a pass of the network


def chunk(text: str, fits: Callable[[str], bool]) -> list[str]:
    """Halves each line of `text` at sentences, then words, then letters, until all parts fit.

    Of a very long text, only the start is kept.
    """
    start = text.lstrip()[:MOST_CHARACTERS]
    lines = [line.strip() for line in start.split("\n") if line.strip()]
    pieces = (piece for line in lines or [""] for piece in _halve(line, fits))
    return list(islice(pieces, MOST_CHUNKS))


def _halve(text: str, fits: Callable[[str], bool]) -> list[str]:
    if len(text) < 2 or fits(text):
        return [text]
    gaps = next(found for boundary in BOUNDARIES if (found := list(boundary.finditer(text))))
    middle = min(gaps, key=lambda gap: abs(gap.start() - len(text) / 2))
    return _halve(text[: middle.start()], fits) + _halve(text[middle.end() :], fits)


def encode_chunked(
    texts: Sequence[str], fits: Callable[[str], bool], encode: Callable[[list[str]], np.ndarray]
) -> np.ndarray:
    """Returns each text's unit-length mean of its chunks' vectors, weighted by root length."""
    chunks = [chunk(text, fits) for text in texts]
    pieces = [piece for of_text in chunks for piece in of_text]
    vectors = encode(pieces)
    vectors *= np.sqrt([[len(piece) + 1] for piece in pieces], dtype=np.float32) / np.linalg.norm(
        vectors, axis=1, keepdims=True
    )
    sums = np.add.reduceat(vectors, np.cumsum([0, *map(len, chunks)])[:-1])
    return sums / np.linalg.norm(sums, axis=1, keepdims=True)
