"""Learns the layout from the boxes of all training sentences, with or without their pictures."""

import numpy as np
import pandas as pd
import torch
from torch.nn.functional import cross_entropy

from crossground.data.tables import span_pairs
from crossground.localization.language.relations import KINDS, find_relations
from crossground.localization.models.geometry import box_features, pair_features
from crossground.localization.models.layout import Layout, word_numbers
from crossground.runtime.progress import progress

BATCH, RIVALS, EPOCHS, LEAST_STEPS, LEARNING_RATE = 512, 12, 2, 30, 5e-3


def fit_layout(corpus: pd.DataFrame, seed: int) -> Layout:
    """Trains the layout model so that a true box, or pair of boxes, outscores its rivals.

    A box's rivals are other phrases' boxes. A pair's have one box swapped for that of another
    phrase with the same head, in another picture.
    """
    numbers, edges, relations = _boxed_phrases(corpus)
    torch.manual_seed(seed)
    model = Layout()
    rng = np.random.default_rng(seed)
    features = box_features(edges)
    optimizer = torch.optim.AdamW(model.parameters(), weight_decay=0.05, fused=True)
    steps = max(EPOCHS * len(edges) // BATCH, LEAST_STEPS) if len(edges) else 0
    order = np.argsort(numbers[:, 0])
    true = torch.zeros(BATCH, dtype=torch.int64)
    heads, counts = np.unique(numbers[:, 0], return_inverse=True, return_counts=True)[1:]
    stops = counts.cumsum()

    def alike(rows: np.ndarray) -> np.ndarray:
        """Returns each row itself, then rivals with its head."""
        stop = stops[heads[rows, None]]
        start = stop - counts[heads[rows, None]]
        return np.column_stack([rows, order[rng.integers(start, stop, (len(rows), RIVALS // 2))]])

    for step in progress(range(steps), "Learning the layout"):
        rows = rng.integers(len(edges), size=(BATCH, 1 + RIVALS))
        scores = model.alone(torch.tensor(numbers[rows[:, 0]]), torch.tensor(features[rows]))
        loss = cross_entropy(scores, true)
        if len(relations):
            first, second, kind = relations[rng.integers(len(relations), size=BATCH)].T
            pairs = [
                pair_features(edges[first, None], edges[alike(second)]),
                pair_features(edges[alike(first)[:, 1:]], edges[second, None]),
            ]
            given = kind, numbers[first], numbers[second], np.concatenate(pairs, axis=1)
            loss = loss + cross_entropy(model.together(*map(torch.tensor, given)), true)
        optimizer.param_groups[0]["lr"] = LEARNING_RATE * (1 - step / steps)
        optimizer.zero_grad()
        loss.backward()
        optimizer.step()
    return model


def _boxed_phrases(corpus: pd.DataFrame) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Returns the boxed phrases' words and edges, and their relations as (first, second, kind)."""
    texts = list[str]()
    edges = [np.empty((0, 4), np.float32)]
    relations = []
    for row in progress(corpus.dropna(subset="edges").itertuples(), "Relations", len(corpus)):
        spans = span_pairs(row.spans)
        row_edges = np.reshape(row.edges, (-1, 4))
        boxed = np.flatnonzero((row_edges[:, 2:] > row_edges[:, :2]).all(axis=1)).tolist()
        place = {phrase: len(texts) + n for n, phrase in enumerate(boxed)}
        found = find_relations(row.text, spans) if len(boxed) > 1 else []
        relations += [
            (place[a], place[b], KINDS.index(kind))
            for a, b, kind in found
            if a in place and b in place
        ]
        texts += [row.text[slice(*spans[phrase])] for phrase in boxed]
        edges.append(row_edges[boxed])
    return word_numbers(texts), np.vstack(edges), np.array(relations, int).reshape(-1, 3)
