"""Has torch export the towers of any dual encoder as ONNX files."""

import errno
import logging
import os
import shutil
import warnings
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np
import torch
from PIL import Image
from tokenizers import Tokenizer
from torch.nn.functional import normalize

from crossground.encoders.images.dual_tower import DualImages
from crossground.encoders.onnx.exported import CASED, GRAPH, ExportedTexts
from crossground.encoders.onnx.texts import PIECES, TOKENIZER
from crossground.encoders.preprocessing import Preprocessing
from crossground.encoders.pretrained import loading
from crossground.encoders.texts.dual_tower import PROBE, DualTexts
from crossground.encoders.towers import IMAGE_TOWER, shared_vectors
from crossground.errors import InputError
from crossground.shortage import ignoring_damage
from crossground.specs.catalogue import parse_settings
from crossground.specs.parts import Role

PROBES = [
    "A red bus.",
    "Two  dogs, 3 <b>cats</b> & a café — it's “naïve”!",
    "犬と猫 🐈",
    "word " * 90,
]
TOLERANCE = 1e-4


class _ImageTower(torch.nn.Module):
    def __init__(self, encoder: DualImages, with_middle: bool) -> None:
        super().__init__()
        self.encoder, self.network, self.with_middle = encoder, encoder.network, with_middle

    def forward(self, pixels: torch.Tensor) -> torch.Tensor:
        if self.with_middle:
            return self.encoder.encode_with_middle(pixels)
        return normalize(shared_vectors(self.network.get_image_features(pixel_values=pixels)))


class _TextTower(torch.nn.Module):
    def __init__(self, encoder: DualTexts) -> None:
        super().__init__()
        self.encoder = encoder

    def forward(self, tokens: torch.Tensor) -> torch.Tensor:
        return normalize(self.encoder(tokens))


def save_image_tower(
    model: str | Path, file: Path, tuned: Mapping[str, np.ndarray] | None = None
) -> dict[str, Any]:
    """Writes a float32 graph from `pixel_values` (n x 3 x height x width) to unit `vectors`.

    Its weights go to `<file>.data`.

    Args:
        tuned: Weights that replace the tower's, by their names in it, such as `head.probe`.
            The graph then gives the rows of a `TunedRecipe`.

    Returns:
        The fields of the model's `Preprocessing`.
    """
    encoder = DualImages(_settings("images", model), "cpu", "float32")
    steps = Preprocessing.stated_in(encoder.processor.to_dict())
    probe = Image.effect_mandelbrot((90, 70), (-2, -1, 1, 1), 50).convert("RGB")
    pixels = encoder.prepare(probe)
    ours = steps.pixels(probe) if steps else np.empty(0)
    if not steps or ours.shape != pixels.shape or not np.allclose(ours, pixels, atol=TOLERANCE):
        raise InputError(
            f"{model}: its pictures need other steps than resizing, cropping and standardising, "
            "so it cannot be exported to ONNX"
        )
    for name, values in (tuned or {}).items():
        weight = getattr(encoder.network, IMAGE_TOWER).get_parameter(name)
        weight.data = weight.new_tensor(values)
    tower = _ImageTower(encoder, with_middle=bool(tuned))
    save_graph(tower, torch.stack([pixels] * 2), "pixel_values", model, file)
    return steps._asdict()


def save_text_tower(model: str | Path, file: Path, tokenizer_file: Path) -> dict[str, Any]:
    """Writes a float32 graph from `input_ids` (n x length) to unit `vectors`, and its tokenizer.

    The weights go to `<file>.data`. The tokenizer pads a text to the length, and never cuts one.

    Returns:
        That `length`, and whether texts must be put in `lower_case` first.
    """
    encoder = DualTexts(_settings("texts", model), "cpu", "float32")
    with loading(str(model), "a tokenizer of the tokenizers package"):
        _tokenizer(encoder, str(model)).save(str(tokenizer_file), pretty=False)
    example = encoder.tokens([PROBE] * 2, full_length=True)
    save_graph(_TextTower(encoder), example, "input_ids", model, file)
    return {"length": encoder.limit, "lower_case": encoder.lower_case}


def _settings(role: Role, model: str | Path) -> Any:
    return parse_settings(role, {"kind": "dual", "model": str(model)})


def save_graph(
    tower: torch.nn.Module, example: torch.Tensor, name: str, model: str | Path, file: Path
) -> None:
    """Writes a graph from a batch of any size, called `name`, to `vectors`."""
    names = {"input_names": [name], "output_names": ["vectors"]}
    program = _program(tower, example, dynamic_shapes=({0: "inputs"},), **names)
    if program is None:
        raise InputError(f"{model}: torch cannot export this kind of model to ONNX")
    for node in program.model.graph.all_nodes():
        node.metadata_props.clear()  # stack traces, which name this machine's folders
    program.save(file, external_data=True)


def export_texts(encoder: Any, model: str, folder: Path) -> list[Path]:
    """Exports a tower for `ExportedTexts`, and returns its files; none if they give other vectors.

    The encoder must be in float32, on the CPU. A shortage, or a failure to write, is an error.
    """
    if shutil.disk_usage(folder).free < sum(weights.nbytes for weights in encoder.parameters()):
        raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))  # before the slow part
    expected = encoder.encode(PROBES)
    if (program := _converted(encoder)) is None:
        return []
    program.save(folder / GRAPH, external_data=True)
    if not encoder.lower_case:
        (folder / CASED).touch()
    for write in (_copy_pieces, _write_tokenizer):
        (folder / PIECES).unlink(missing_ok=True)
        with ignoring_damage():  # a model has only one of the two forms, or one that differs
            tokenizer = write(encoder, model, folder)
            if np.abs(ExportedTexts(folder).encode(PROBES) - expected).max() < TOLERANCE:
                return [tokenizer, *folder.glob(f"{GRAPH}*"), *folder.glob(CASED)]
    (folder / GRAPH).unlink()  # fails if the trial went wrong because the folder was pruned
    for name in (f"{GRAPH}.data", TOKENIZER, CASED):
        (folder / name).unlink(missing_ok=True)
    return []


def _converted(encoder: Any) -> torch.onnx.ONNXProgram | None:
    return _program(encoder, encoder.tokens([PROBE], full_length=True))


def _program(
    tower: torch.nn.Module, example: torch.Tensor, **options: Any
) -> torch.onnx.ONNXProgram | None:
    logging.getLogger("torch.onnx").setLevel(logging.ERROR)
    # The exporter's errors share no base class.
    with ignoring_damage(), warnings.catch_warnings():
        warnings.simplefilter("ignore")
        return torch.onnx.export(tower.eval(), (example,), verbose=False, **options)
    return None


def _copy_pieces(encoder: Any, model: str, folder: Path) -> Path:
    return shutil.copyfile(Path(model, PIECES), folder / PIECES)


def _write_tokenizer(encoder: Any, model: str, folder: Path) -> Path:
    _tokenizer(encoder, model).save(str(folder / TOKENIZER), pretty=False)
    return folder / TOKENIZER


def _tokenizer(encoder: Any, model: str) -> Tokenizer:
    backend = getattr(encoder.tokenizer, "backend_tokenizer", None)
    words = Tokenizer.from_str(
        backend.to_str() if backend else Path(model, TOKENIZER).read_text("utf-8")
    )
    words.no_truncation()
    words.enable_padding(pad_id=encoder.tokenizer.pad_token_id, length=encoder.limit)
    return words
