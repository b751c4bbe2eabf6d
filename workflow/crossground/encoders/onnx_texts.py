"""Runs an exported text tower, without torch."""

import os
from collections.abc import Callable, Sequence
from pathlib import Path

import numpy as np
from sentencepiece import SentencePieceProcessor
from tokenizers import Tokenizer

from crossground.encoders.chunks import encode_chunked

os.environ["ORT_DISABLE_TELEMETRY"] = "1"  # its official builds report usage unless told not to

import onnxruntime

GRAPH, TOKENIZER = "tower.onnx", "tokenizer.json"
PIECES = "tokenizer.model"  # SigLIP 2's vocabulary loads ten times as fast in this form
CASED = "keeps-case"  # an empty file, which is there unless texts are put in lower case


class OnnxTexts:
    def __init__(self, folder: Path) -> None:
        options = onnxruntime.SessionOptions()
        # Optimising and repacking the weights would cost more than they save on a few queries.
        options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
        options.add_session_config_entry("session.disable_prepacking", "1")
        options.add_session_config_entry("session.intra_op.allow_spinning", "0")
        options.log_severity_level = 4
        providers = ["CPUExecutionProvider"]
        self.session = onnxruntime.InferenceSession(folder / GRAPH, options, providers)
        self.keeps_case = (folder / CASED).exists()
        self.input = self.session.get_inputs()[0]
        self.tokens = _tokenizer(folder, self.input.shape[1])

    def encode(self, texts: Sequence[str]) -> np.ndarray:
        return encode_chunked(
            texts if self.keeps_case else [text.lower() for text in texts],
            lambda text: len(self.tokens(text)) <= self.input.shape[1],
            lambda pieces: np.vstack(list(map(self._vector, pieces))),
        )

    def _vector(self, text: str) -> np.ndarray:
        return self.session.run(None, {self.input.name: np.array([self.tokens(text)], np.int64)})[0]


def _tokenizer(folder: Path, length: int) -> Callable[[str], list[int]]:
    """Returns a function from a text to its tokens, padded to `length` and never cut."""
    if not (folder / PIECES).exists():
        words = Tokenizer.from_file(str(folder / TOKENIZER))
        return lambda text: words.encode(text).ids
    pieces = SentencePieceProcessor(str(folder / PIECES), add_eos=True)
    return lambda text: (ids := pieces.encode(text)) + [pieces.pad_id()] * (length - len(ids))
