"""Stores a vector for every phrase of a data set, once for each distinct phrase where possible."""

from __future__ import annotations

from collections.abc import Iterable
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np

from crossground.data.tables import phrase_id, span_pairs
from crossground.encoders.recipe import Recipe
from crossground.encoders.stored import Phrase, phrase_places
from crossground.store.shards import Place, Shards, write_pointers

if TYPE_CHECKING:
    import pandas as pd


def phrase_texts(sentences: pd.DataFrame) -> list[str]:
    marked = zip(sentences["text"], sentences["spans"], strict=True)
    return [text[start:end] for text, spans in marked for start, end in span_pairs(spans)]


def write_phrase_vectors(path: str | Path, recipe: Recipe, sentences: pd.DataFrame) -> list[Place]:
    by_text = not recipe.settings.reads_sentence
    if by_text:
        phrases = {
            text: Phrase(text, 0, len(text)) for text in sorted(set(phrase_texts(sentences)))
        }
    else:
        phrases = {
            phrase_id(row.image_id, row.sentence, number): Phrase(row.text, *span)
            for row in sentences.itertuples()
            for number, span in enumerate(span_pairs(row.spans))
        }
    places = phrase_places(recipe, list(phrases.values()))
    write_pointers(path, list(phrases), places, by_text=by_text)
    return places


class PhraseVectors:
    def __init__(self, path: str | Path) -> None:
        self.stored = Shards([path])

    def of(self, phrases: Iterable[tuple[str, int, int, str]]) -> np.ndarray:
        """Returns a row for each (image id, sentence, phrase, text)."""
        by_text = self.stored.notes["by_text"]
        return self.stored.matrix(p[3] if by_text else phrase_id(*p[:3]) for p in phrases)
