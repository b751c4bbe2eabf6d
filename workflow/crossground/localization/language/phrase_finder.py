"""Finds the phrases in a plain caption, with a tagger learned from the training sentences."""

import re
from collections.abc import Callable, Iterator

import numpy as np
import pandas as pd
from scipy import sparse
from sklearn.feature_extraction import FeatureHasher
from sklearn.linear_model import SGDClassifier

from crossground.data.tables import span_pairs
from crossground.runtime.progress import progress

TOKEN = re.compile(r"\w+(?:-\w+)*|'s\b|\S")
OUTSIDE, BEGIN, INSIDE = range(3)
BUCKETS = 1 << 18
MAX_SENTENCES = 50_000


def fit_phrase_finder(corpus: pd.DataFrame, seed: int) -> np.ndarray:
    """Learns a tagger of phrases, and returns its weights as tags x hashed features."""
    sample = corpus.sample(min(len(corpus), MAX_SENTENCES), random_state=seed)
    tags = []
    for text, flat in zip(sample["text"], sample["spans"], strict=True):
        spans = span_pairs(flat)
        for token in TOKEN.finditer(text):
            starts = [start for start, end in spans if start < token.end() and token.start() < end]
            tags.append(OUTSIDE if not starts else BEGIN if starts[0] >= token.start() else INSIDE)
    features = _hashed(
        row for text in progress(sample["text"], "Tagging") for row in _features(text)
    )
    weights = np.zeros((3, BUCKETS), np.float32)
    for tag in range(3):
        if len(set(wanted := np.equal(tags, tag))) == 1:
            weights[tag] = 1 if wanted[0] else -1
            continue
        model = SGDClassifier(
            alpha=1e-5, fit_intercept=False, max_iter=8, tol=None, average=True, random_state=seed
        )
        weights[tag] = model.fit(features, wanted).coef_[0]
    return weights


def find_phrases(text: str, weights: np.ndarray) -> list[tuple[int, int]]:
    spans: list[tuple[int, int]] = []
    if text.strip():
        tags = (_hashed(_features(text)) @ weights.T).argmax(axis=1)
        for token, tag, before in zip(TOKEN.finditer(text), tags, [OUTSIDE, *tags], strict=False):
            if tag == INSIDE and before != OUTSIDE:
                spans[-1] = spans[-1][0], token.end()
            elif tag != OUTSIDE:
                spans.append(token.span())
    return spans


def span_f1(sentences: pd.DataFrame, find: Callable[[str], list[tuple[int, int]]]) -> float:
    """Returns the F1 of the phrases that are found with exactly the annotated start and end."""
    right = total = 0
    for text, flat in zip(sentences["text"], sentences["spans"], strict=True):
        found, true = set(find(text)), set(span_pairs(flat))
        right = right + 2 * len(found & true)
        total = total + len(found) + len(true)
    return right / total


def _hashed(rows: Iterator[list[str]]) -> sparse.csr_matrix:
    return FeatureHasher(
        BUCKETS, input_type="string", alternate_sign=False, dtype=np.float32
    ).transform(rows)


def _features(text: str) -> Iterator[list[str]]:
    tokens = TOKEN.findall(text.lower())
    # Most training captions end in a full stop, so one that does not is read as if it did.
    padded = ["^", "^", *tokens, *(["$", "$"] if tokens[-1:] == ["."] else [".", "$"])]
    for place in range(len(tokens)):
        window = padded[place : place + 5]
        yield [
            "bias",
            *(f"{n} {word}" for n, word in enumerate(window)),
            *(f"{n}+ {window[n]} {window[n + 1]}" for n in range(4)),
            *(f"{n}-{size} {window[n][-size:]}" for n in (1, 2, 3) for size in (1, 3)),
        ]
