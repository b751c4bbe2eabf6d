"""A sentence encoder, run by sentence-transformers with the model's own layers and prompts."""

from __future__ import annotations

from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal

import numpy as np

from crossground.encoders.chunks import encode_chunked
from crossground.encoders.pretrained import (
    convert_blocks,
    encode_distinct,
    loading,
    quieten_transformers,
    read_json,
)
from crossground.errors import InputError
from crossground.runtime.devices import choose_device
from crossground.specs.part_settings import PretrainedSettings
from crossground.specs.parts import Cost, EncoderPart
from crossground.specs.settings import Text, setting, unknown

if TYPE_CHECKING:
    import torch


class SentenceSettings(PretrainedSettings):
    prompt: Text | None = setting(
        "The name of one of the model's prompts. Without it, the default prompt is used", None
    )
    pooling: Literal["model", "plain"] = setting(
        "`plain` takes the first token or the mean, with no further layer or prompt", "model"
    )


class SentenceTexts:
    def __init__(self, settings: SentenceSettings, device: str, precision: str) -> None:
        self.device, self.precision = choose_device(device), precision
        self.network = _load(settings, self.device).eval().requires_grad_(False)
        if hasattr(self.network[0], "auto_model"):
            convert_blocks(self.network[0].auto_model, precision)
        prompts, name = self.network.prompts, settings.prompt or self.network.default_prompt_name
        if name and name not in prompts:
            raise InputError(f"{settings.model}: {unknown('prompt', name, prompts)}")
        self.prompt = prompts[name] if name else ""

    def encode(self, texts: Sequence[str]) -> np.ndarray:
        def fits(text: str) -> bool:
            tokens = self.network.tokenizer(self.prompt + text, verbose=False).input_ids
            return len(tokens) <= self.network.max_seq_length

        return encode_chunked(
            texts,
            fits,
            lambda pieces: encode_distinct(pieces, self._forward, self.device, self.precision),
        )

    def _forward(self, texts: list[str]) -> torch.Tensor:
        options = {"batch_size": len(texts), "convert_to_tensor": True, "show_progress_bar": False}
        return self.network.encode(texts, prompt=self.prompt or None, **options)


def _load(settings: SentenceSettings, device: torch.device) -> Any:
    import torch
    from sentence_transformers import SentenceTransformer
    from sentence_transformers.sentence_transformer.modules import Pooling, Transformer

    quieten_transformers()
    folder, weights = settings.model, {"dtype": torch.float32, "weights_only": True}
    with loading(folder, "a sentence encoder"):
        if settings.pooling == "model":
            local = str(Path(folder).resolve(strict=True))
            return SentenceTransformer(
                local, device=str(device), local_files_only=True, model_kwargs=weights
            )
        longest = read_json(folder, "sentence_bert_config.json").get("max_seq_length")
        first = read_json(folder, "1_Pooling/config.json").get("pooling_mode_cls_token")
        tokens = Transformer(folder, model_kwargs=weights, max_seq_length=longest)
        pooling = Pooling(tokens.get_embedding_dimension(), "cls" if first else "mean")
        return SentenceTransformer(modules=[tokens, pooling], device=str(device))


PART = EncoderPart(
    role="texts",
    name="sentence",
    code="SentenceTexts",
    onnx_file="crossground.encoders.onnx_files:sentence_texts",
    label="Sentence encoder",
    summary="Any sentence-transformers model. Long texts are chunked and averaged.",
    settings=SentenceSettings,
    version=2,
    implied={"pooling": "plain"},
    network="transformer",
    cost=Cost(0.01, 0.003),
    place=3,
)
