"""Stores a vector for every phrase of a data set, once for each distinct phrase where possible."""

from collections.abc import Iterable
from pathlib import Path

import numpy as np
import pandas as pd

from crossground.datasets.tables import phrase_id, span_pairs
from crossground.encoders.protocols import PhraseEncoder
from crossground.shards import Shards, write_shard


def phrase_texts(sentences: pd.DataFrame) -> list[str]:
    marked = zip(sentences["text"], sentences["spans"], strict=True)
    return [text[start:end] for text, spans in marked for start, end in span_pairs(spans)]


def write_phrase_vectors(path: str | Path, encoder: PhraseEncoder, sentences: pd.DataFrame) -> None:
    if encoder.reads_context:
        spans = [span_pairs(own) for own in sentences["spans"]]
        places = zip(sentences["image_id"], sentences["sentence"], spans, strict=True)
        ids = [phrase_id(key, number, n) for key, number, own in places for n in range(len(own))]
        vectors = encoder.encode(list(sentences["text"]), spans)
    else:
        ids = sorted(set(phrase_texts(sentences)))
        vectors = encoder.encode(ids, [[(0, len(text))] for text in ids])
    write_shard(
        path, ids, {"vectors": vectors.astype(np.float16)}, by_text=not encoder.reads_context
    )


class PhraseVectors:
    def __init__(self, path: str | Path) -> None:
        self.stored = Shards([path])

    def of(self, phrases: Iterable[tuple[str, int, int, str]]) -> np.ndarray:
        """A row for each (image id, sentence, phrase, text)."""
        by_text = self.stored.notes["by_text"]
        return self.stored.matrix(p[3] if by_text else phrase_id(*p[:3]) for p in phrases)
