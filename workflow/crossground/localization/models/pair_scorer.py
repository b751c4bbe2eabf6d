"""Scores how well two boxes suit a relation between two phrases."""

import torch
from torch import nn

from crossground.localization.language.relations import KINDS
from crossground.localization.models.geometry import PAIR_FEATURES

WIDTH = 64


class PairScorer(nn.Module):
    """Scores the pairs of boxes of two related phrases.

    Each kind of relation has its own gate and shift on a shared network. It starts at zero.
    """

    def __init__(self, meaning_width: int, dropout: float) -> None:
        super().__init__()
        self.kinds = nn.Embedding(len(KINDS), 2 * WIDTH)
        self.phrases = nn.Sequential(nn.Dropout(dropout), nn.Linear(2 * meaning_width, WIDTH))
        self.layout = nn.Linear(PAIR_FEATURES, WIDTH)
        self.head = nn.Sequential(nn.GELU(), nn.Linear(WIDTH, WIDTH), nn.GELU())
        self.out = nn.Parameter(torch.zeros(WIDTH))

    def forward(
        self, kinds: torch.Tensor, meanings: torch.Tensor, layout: torch.Tensor
    ) -> torch.Tensor:
        """Returns log-potentials, relations x boxes x boxes.

        `meanings` has both phrases' side by side.
        """
        shift, gate = self.kinds(kinds)[:, None, None].chunk(2, dim=3)
        shift = shift + self.phrases(meanings)[:, None, None]
        return (self.head(self.layout(layout) * (1 + gate / 2) + shift / 2) @ self.out).float()
