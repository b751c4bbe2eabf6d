"""The families of dual encoders: models whose image and text towers share one space."""

import json
from pathlib import Path
from typing import NamedTuple

from crossground.errors import InputError


class Family(NamedTuple):
    """Class names are those of Transformers.

    Attributes:
        output: The field of a tower's output that lies in the shared space.
        padded: Trained on texts padded to full length with no mask; it reads the last position.
    """

    images: str
    texts: str
    processor: str
    output: tuple[str, str] = ("pooler_output", "pooler_output")
    padded: bool = True


# SigLIP 2's models of one resolution are of type siglip; those that keep the aspect, of siglip2.
FAMILIES = {
    "siglip": Family("SiglipVisionModel", "SiglipTextModel", "SiglipImageProcessorPil"),
    "siglip2": Family("Siglip2VisionModel", "Siglip2TextModel", "Siglip2ImageProcessorPil"),
    "clip": Family(
        "CLIPVisionModelWithProjection",
        "CLIPTextModelWithProjection",
        "CLIPImageProcessorPil",
        ("image_embeds", "text_embeds"),
        padded=False,
    ),
}


def family_of(folder: str | Path, name: str | None = None) -> Family:
    """`name` is what to call the model in a message."""
    try:
        kind = json.loads(Path(folder, "config.json").read_bytes()).get("model_type")
    except (OSError, ValueError, AttributeError):
        raise InputError(f"{name or folder}: has no readable config.json") from None
    if kind not in FAMILIES:
        found = f"a {kind} model" if kind else "not a Transformers model"
        raise InputError(f"{name or folder}: is {found}; this needs SigLIP, SigLIP 2 or CLIP")
    return FAMILIES[kind]
