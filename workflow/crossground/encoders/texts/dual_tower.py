"""Runs the text tower of a dual encoder."""

from collections.abc import Sequence

import numpy as np
import torch

from crossground.encoders.chunks import encode_chunked
from crossground.encoders.fast_layers import speed_up
from crossground.encoders.pretrained import encode_distinct, load_tokenizer, load_tower
from crossground.encoders.towers import family_of
from crossground.runtime.devices import choose_device
from crossground.specs.part_settings import PretrainedSettings


class DualTexts(torch.nn.Module):
    """All three families expect lower case, which SigLIP 2's tokenizer leaves to us."""

    def __init__(self, settings: PretrainedSettings, device: str, precision: str) -> None:
        super().__init__()
        self.device, self.precision = choose_device(device), precision
        self.family = family_of(settings.model)
        self.network = load_tower(self.family.texts, settings.model, self.device)
        speed_up(getattr(self.network, "text_model", self.network), precision)
        self.tokenizer = load_tokenizer(settings.model)
        self.tokenizer.padding_side = "right"
        self.limit = self.network.config.max_position_embeddings

    def encode(self, texts: Sequence[str]) -> np.ndarray:
        return encode_chunked(
            [text.lower() for text in texts],
            lambda text: len(self.tokenizer(text, verbose=False).input_ids) <= self.limit,
            lambda pieces: encode_distinct(
                pieces, lambda batch: self(self.tokens(batch)), self.device, self.precision
            ),
        )

    def tokens(self, texts: list[str], full_length: bool = False) -> torch.Tensor:
        padding = "max_length" if self.family.padded or full_length else "longest"
        found = self.tokenizer(texts, padding=padding, max_length=self.limit, return_tensors="pt")
        return found.input_ids.to(self.device)

    def forward(self, tokens: torch.Tensor) -> torch.Tensor:
        # No mask: SigLIP was trained with none, and CLIP reads nothing after its end mark.
        return getattr(self.network(tokens), self.family.output[1])
