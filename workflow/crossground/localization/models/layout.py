"""Where a phrase's box tends to lie, alone and against a related phrase's. It needs no pictures."""

import zlib
from collections.abc import Iterable

import numpy as np
import torch
from torch import nn

from crossground.data.words import words
from crossground.localization.language.relations import KINDS
from crossground.localization.models.geometry import BOX_FEATURES, PAIR_FEATURES

BUCKETS, WORDS, WIDTH = 1 << 14, 6, 48


def word_numbers(phrases: Iterable[str]) -> np.ndarray:
    """Hashes each phrase to WORDS numbers: its head, its first word and its last few; 0 pads."""
    rows = []
    for phrase in phrases:
        tokens = words(phrase) or [""]
        named = [f"head {tokens[-1]}", f"first {tokens[0]}", *tokens[2 - WORDS :]]
        rows.append(
            [1 + zlib.crc32(word.encode()) % (BUCKETS - 1) for word in named]
            + [0] * (WORDS - len(named))
        )
    return np.array(rows, np.int64).reshape(-1, WORDS)


class Layout(nn.Module):
    """Scores where boxes lie, alone and in pairs.

    Both scores are log ratios: how much likelier the boxes are for these words than for any.
    """

    def __init__(self) -> None:
        super().__init__()
        self.words = nn.EmbeddingBag(BUCKETS, WIDTH, mode="sum", padding_idx=0)
        nn.init.zeros_(self.words.weight)  # so a word that training lacks says nothing
        self.box = nn.Sequential(
            nn.Linear(BOX_FEATURES, 2 * WIDTH), nn.GELU(), nn.Linear(2 * WIDTH, WIDTH)
        )
        self.kinds = nn.Embedding(len(KINDS), WIDTH)
        self.both = nn.Linear(2 * WIDTH, WIDTH)
        self.relation = nn.Sequential(nn.GELU(), nn.Linear(WIDTH, WIDTH))
        self.pair = nn.Sequential(
            nn.Linear(PAIR_FEATURES, 2 * WIDTH), nn.GELU(), nn.Linear(2 * WIDTH, WIDTH)
        )

    def alone(self, numbers: torch.Tensor, boxes: torch.Tensor) -> torch.Tensor:
        """Scores phrases x boxes, from `word_numbers` and each phrase's boxes' `box_features`."""
        return (self.box(boxes) @ self.words(numbers)[:, :, None])[..., 0]

    def together(
        self, kinds: torch.Tensor, first: torch.Tensor, second: torch.Tensor, pairs: torch.Tensor
    ) -> torch.Tensor:
        """Scores relations x pairs, from both phrases' `word_numbers` and the `pair_features`."""
        meaning = self.kinds(kinds) + self.both(
            torch.cat([self.words(first), self.words(second)], dim=1)
        )
        return (self.pair(pairs) @ self.relation(meaning)[:, :, None])[..., 0] / 4
