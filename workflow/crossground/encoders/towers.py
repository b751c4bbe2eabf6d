"""Recognises and loads dual encoders: models whose image and text towers share one space.

No family is listed. Transformers' own mappings give the classes.
"""

from __future__ import annotations

import json
import re
from pathlib import Path
from typing import TYPE_CHECKING, Any

from crossground.encoders.pretrained import load_network, loading, quieten_transformers
from crossground.errors import InputError

if TYPE_CHECKING:
    import torch

NEEDED = "this needs SigLIP 2, CLIP or another dual encoder"
WITH_A_HEAD = re.compile(r"\w+For[A-Z]\w*")  # as in OwlViTForObjectDetection
IMAGE_TOWER, TEXT_TOWER = "vision_model", "text_model"  # Transformers' names for them


def family_of(folder: str | Path, name: str | None = None) -> str:
    """Returns a dual encoder's `model_type`, and refuses any other model.

    It reads config.json alone, so it runs before a download, and imports no Transformers.
    `name` is what to call the model in a message.
    """
    name = name or str(folder)
    try:
        config = json.loads(Path(folder, "config.json").read_bytes())
        family = config.get("model_type")
        heads = list(filter(WITH_A_HEAD.fullmatch, config.get("architectures") or ()))
    except (OSError, ValueError, AttributeError, TypeError):
        raise InputError(f"{name}: has no readable config.json") from None
    if not family:
        raise InputError(f"{name}: is not a Transformers model; {NEEDED}")
    if not {"vision_config", "text_config"} <= config.keys():
        raise InputError(
            f"{name}: is a {family} model; {NEEDED}, whose config.json describes both towers"
        )
    if heads:
        raise InputError(f"{name}: was trained for another task, as a {heads[0]}; {NEEDED}")
    return str(family)


def load_without(tower: str, folder: str, device: torch.device) -> Any:
    """Loads a dual encoder without one of its towers, whose weights are then never read."""
    whole = _model_class(folder)

    def build(network: Any, config: Any) -> None:
        whole.__init__(network, config)
        setattr(network, tower, None)

    # Transformers looks up what a class supports by its name and its module.
    half = type(whole.__name__, (whole,), {"__init__": build, "__module__": whole.__module__})
    return load_network(half, folder, device)


def shared_vectors(output: Any) -> torch.Tensor:
    """Takes the vectors from what `get_image_features` or `get_text_features` returned."""
    vectors = getattr(output, "pooler_output", output)
    if getattr(vectors, "ndim", None) != 2:
        raise ValueError("a tower does not give one vector for each input")
    return vectors


def _model_class(folder: str) -> Any:
    import transformers

    family = family_of(folder)
    quieten_transformers()
    if family not in transformers.CONFIG_MAPPING:
        raise InputError(
            f"{folder}: is a {family} model, which Transformers {transformers.__version__} does "
            "not know. A later release may; code that comes with a model is never run."
        )
    with loading(folder, "a dual encoder"):
        whole = transformers.MODEL_MAPPING[transformers.CONFIG_MAPPING[family]]
    if not (hasattr(whole, "get_image_features") and hasattr(whole, "get_text_features")):
        raise InputError(
            f"{folder}: is a {family} model, which does not encode images and texts apart; {NEEDED}"
        )
    return whole
