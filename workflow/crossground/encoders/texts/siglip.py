"""SigLIP's text tower, as unit vectors in the space it shares with its image tower."""

from collections.abc import Sequence

import numpy as np
import torch

from crossground.encoders.chunks import encode_chunked
from crossground.encoders.fast_layers import speed_up
from crossground.encoders.pretrained import encode_distinct, load_tokenizer, load_transformer
from crossground.runtime.devices import choose_device
from crossground.specs.part_settings import PretrainedSettings
from crossground.specs.parts import Cost, EncoderPart


class SiglipTexts:
    def __init__(self, settings: PretrainedSettings, device: str, precision: str) -> None:
        self.device, self.precision = choose_device(device), precision
        self.network = load_transformer("SiglipTextModel", settings.model, self.device)
        speed_up(getattr(self.network, "text_model", self.network), precision)
        self.tokenizer = load_tokenizer(settings.model)
        self.limit = self.network.config.max_position_embeddings

    def encode(self, texts: Sequence[str]) -> np.ndarray:
        return encode_chunked(
            texts,
            lambda text: len(self.tokenizer(text, verbose=False).input_ids) <= self.limit,
            lambda pieces: encode_distinct(pieces, self._forward, self.device, self.precision),
        )

    def _forward(self, texts: list[str]) -> torch.Tensor:
        # SigLIP was trained on full-length padding with no mask, and reads the last position.
        tokens = self.tokenizer(
            texts, padding="max_length", max_length=self.limit, return_tensors="pt"
        )
        return self.network(tokens.input_ids.to(self.device)).pooler_output


PART = EncoderPart(
    role="texts",
    name="siglip",
    code="SiglipTexts",
    label="SigLIP",
    summary="A SigLIP model's text tower. Long texts are split into chunks and averaged.",
    settings=PretrainedSettings,
    network="transformer",
    space="siglip",
    cost=Cost(0.17, 0.003),
    place=2,
)
