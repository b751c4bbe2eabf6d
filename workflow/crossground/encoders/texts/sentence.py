"""A sentence encoder: any Transformers text model, pooled as its own configuration says."""

from collections.abc import Sequence

import numpy as np
import torch

from crossground.encoders.chunks import encode_chunked
from crossground.encoders.fast_layers import speed_up
from crossground.encoders.pretrained import (
    encode_distinct,
    load_tokenizer,
    load_transformer,
    read_json,
)
from crossground.runtime.devices import choose_device
from crossground.specs.part_settings import PretrainedSettings
from crossground.specs.parts import Cost, EncoderPart


class SentenceTexts:
    def __init__(self, settings: PretrainedSettings, device: str, precision: str) -> None:
        model = settings.model
        self.device, self.precision = choose_device(device), precision
        self.network = load_transformer("AutoModel", model, self.device)
        speed_up(self.network, precision)
        self.tokenizer = load_tokenizer(model)
        longest = min(self.tokenizer.model_max_length, self.network.config.max_position_embeddings)
        self.limit = read_json(model, "sentence_bert_config.json").get("max_seq_length", longest)
        self.first_token = read_json(model, "1_Pooling/config.json").get("pooling_mode_cls_token")

    def encode(self, texts: Sequence[str]) -> np.ndarray:
        return encode_chunked(
            texts,
            self.tokenizer,
            self.limit,
            lambda pieces: encode_distinct(pieces, self._forward, self.device, self.precision),
        )

    def _forward(self, texts: list[str]) -> torch.Tensor:
        tokens = self.tokenizer(texts, padding=True, return_tensors="pt").to(self.device)
        states = self.network(**tokens).last_hidden_state.float()
        if self.first_token:
            return states[:, 0]
        mask = tokens.attention_mask[..., None]
        return (states * mask).sum(dim=1) / mask.sum(dim=1)


PART = EncoderPart(
    role="texts",
    name="sentence",
    code="SentenceTexts",
    label="Sentence encoder",
    summary="Any sentence-transformers model. Long texts are chunked and averaged.",
    settings=PretrainedSettings,
    network="transformer",
    cost=Cost(0.01, 0.003),
    place=3,
)
