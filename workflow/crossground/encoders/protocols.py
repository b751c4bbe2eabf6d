"""States what each role asks of an encoder.

An encoder's class takes its settings. That of a network also takes the device and the precision.
An image or region encoder with `takes_arrays` takes and gives NumPy arrays in place of tensors.
"""

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any, Protocol

import numpy as np
from PIL import Image

from crossground.specs.catalogue import find_part
from crossground.specs.part_settings import EncoderSettings
from crossground.specs.parts import Role

if TYPE_CHECKING:
    import torch

Spans = Sequence[tuple[int, int]]
State = tuple[dict[str, np.ndarray], dict[str, Any]]  # arrays, and notes that fit in JSON


class ImageEncoder(Protocol):
    """Turns pictures into vectors.

    If it has a `least_side`, a large image may be given to it reduced to that. If its part
    `gives_tokens`, its `encode_with_tokens` returns the vectors, the last layer's tokens and the
    `middle_vectors`; or the vectors alone, in a tuple, for a model that has no `PoolingHead`.
    """

    def prepare(self, image: Image.Image) -> "torch.Tensor":
        """Returns the network's input. It is called on background threads."""

    def encode(self, batch: "torch.Tensor") -> "torch.Tensor": ...


class TextEncoder(Protocol):
    """Turns texts into vectors.

    If it has `knows(text)`, a query for which that is false matches nothing.
    """

    def encode(self, texts: Sequence[str]) -> np.ndarray: ...


class FittedTextEncoder(TextEncoder, Protocol):
    def fit(self, documents: Sequence[str], seed: int) -> State: ...

    def restore(self, arrays: dict[str, np.ndarray], notes: dict[str, Any]) -> None: ...


class Proposer(Protocol):
    def propose(self, image: Image.Image, image_id: str) -> np.ndarray:
        """Returns the boxes that may hold an object, best first."""


class RegionEncoder(Protocol):
    def prepare(self, image: Image.Image) -> "torch.Tensor": ...

    def encode(
        self, batch: "torch.Tensor", boxes: Sequence["torch.Tensor"]
    ) -> list[tuple["torch.Tensor", "torch.Tensor"]]:
        """Returns boxes and their vectors for each image, with edges as fractions of it.

        An encoder that proposes its own boxes ignores those given.
        """


class PhraseEncoder(Protocol):
    def fit(self, sentences: Sequence[str], phrases: Sequence[str], seed: int) -> State: ...

    def restore(self, arrays: dict[str, np.ndarray], notes: dict[str, Any]) -> None: ...

    def encode(self, sentences: Sequence[str], spans: Sequence[Spans]) -> np.ndarray:
        """Returns one row for each span, sentence after sentence.

        Unless its settings say that it `reads_sentence`, it is given each distinct phrase alone.
        """


def create_encoder(
    role: Role, settings: EncoderSettings, device: str = "cpu", precision: str = "float32"
) -> Any:
    """The settings that name a model or a file must hold local paths."""
    part = find_part(role, settings.kind)
    if not part.network:
        return part.load()(settings)
    in_onnx = (
        device == "cpu" and precision in ("float32", "int8") and onnx_precision(settings, role)
    )
    return part.load(part.onnx_code if in_onnx else None)(settings, device, precision)


def onnx_precision(settings: EncoderSettings, role: Role) -> str | None:
    """Returns the quickest safe precision in ONNX Runtime, or None if the model needs torch."""
    part = find_part(role, settings.kind)
    if part.onnx_code is None:
        return None
    return part.load(part.onnx_code).best_precision(settings.as_dict()["model"])
