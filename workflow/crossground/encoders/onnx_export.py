"""Exports a text tower for ONNX Runtime, which starts in a fraction of torch's time."""

import logging
import shutil
import warnings
from contextlib import suppress
from pathlib import Path
from typing import Any

import numpy as np
import torch
from tokenizers import Tokenizer

from crossground.encoders.onnx_texts import GRAPH, PIECES, TOKENIZER, OnnxTexts

PROBES = [
    "A red bus.",
    "Two  dogs, 3 <b>cats</b> & a café — it's “naïve”!",
    "犬と猫 🐈",
    "word " * 90,
]
TOLERANCE = 1e-4


def export_texts(encoder: Any, model: str, folder: Path) -> list[Path]:
    """The files written, or none if they would not give `encoder`'s own vectors.

    The encoder must be in float32, on the CPU.
    """
    expected = encoder.encode(PROBES)
    with suppress(Exception):  # the exporter's errors share no base class; torch can still answer
        _export_graph(encoder, folder / GRAPH)
        for write in (_copy_pieces, _write_tokenizer):
            (folder / PIECES).unlink(missing_ok=True)
            with suppress(Exception):
                tokenizer = write(encoder, model, folder)
                if np.abs(OnnxTexts(folder).encode(PROBES) - expected).max() < TOLERANCE:
                    return [tokenizer, *folder.glob(f"{GRAPH}*")]
    for graph in folder.glob(f"{GRAPH}*"):
        graph.unlink()
    return []


def _export_graph(encoder: Any, path: Path) -> None:
    logging.getLogger("torch.onnx").setLevel(logging.ERROR)
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        example = encoder.tokens(PROBES[:1], full_length=True)
        torch.onnx.export(encoder.eval(), (example,), path, external_data=True, verbose=False)


def _copy_pieces(encoder: Any, model: str, folder: Path) -> Path:
    return shutil.copyfile(Path(model, PIECES), folder / PIECES)


def _write_tokenizer(encoder: Any, model: str, folder: Path) -> Path:
    own = getattr(encoder.tokenizer, "backend_tokenizer", None)
    words = Tokenizer.from_str(own.to_str() if own else Path(model, TOKENIZER).read_text("utf-8"))
    words.no_truncation()
    words.enable_padding(pad_id=encoder.tokenizer.pad_token_id, length=encoder.limit)
    words.save(str(folder / TOKENIZER), pretty=False)
    return folder / TOKENIZER
