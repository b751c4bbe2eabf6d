"""The model that finds boxes: a pretrained detector as it is, or one that a run exported."""

import json
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

import numpy as np

from crossground.encoders.recipe import Recipe
from crossground.encoders.stored import Picture, proposal_boxes, region_places
from crossground.errors import InputError
from crossground.runtime.hardware import device_kind, device_named
from crossground.serving.models.folder import ModelFolder
from crossground.serving.models.pretrained import (
    DEFAULT_DETECTOR,
    PRETRAINED,
    is_exported,
    local_model,
)
from crossground.specs.catalogue import parse_settings
from crossground.store.shards import Place

BATCH = {"cpu": 1, "cuda": 16, "mps": 8}
DETECTOR_KIND = "owlvit"


class BoxModel:
    """Attributes:
    name: For readers.
    folder: None for a pretrained model.
    """

    def __init__(self, model: str | Path | None, device: str, store: Path) -> None:
        self.folder: ModelFolder | None = None
        self.proposals: Recipe | None = None
        if model is not None and is_exported(Path(model)):
            self.folder = ModelFolder(model, "localization", device)
            self.name = str(model)
            self.regions, self.phrases = (
                self.folder.recipe(own, store) for own in ("regions", "phrases")
            )
            if "proposals" in self.folder.notes["encoders"]:
                self.proposals = self.folder.recipe("proposals", store)
            return
        source = DEFAULT_DETECTOR if model in (None, PRETRAINED) else str(model)
        files = {"model": str(local_model(source, store, _check))}
        given = {"kind": DETECTOR_KIND, "model": source}
        where = device_named(device, store)
        self.name = f"{source.partition('@')[0]} (pretrained)"
        self.regions = Recipe(
            "regions", parse_settings("regions", given), store, files, where, "auto"
        )
        self.phrases = Recipe(
            "phrases", parse_settings("phrases", given), store, files, where, "float32"
        )
        self.phrases.stateless = True

    @property
    def is_detector(self) -> bool:
        """Whether the dot product of a region and a phrase is a detector's logit."""
        return (
            self.regions.record.space is not None
            and self.regions.record.space == self.phrases.record.space
        )

    def file(self, name: str) -> Path | None:
        path = self.folder and self.folder.path / f"{name}.safetensors"
        return path if path and path.exists() else None

    def encode(self, pictures: Sequence[Picture]) -> list[Place]:
        """Where the store has each picture's `boxes` and `vectors`."""
        if self.proposals:
            proposed: list[np.ndarray] = proposal_boxes(self.proposals, pictures)
            pictures = [
                own._replace(boxes=boxes, proposed=len(boxes))
                for own, boxes in zip(pictures, proposed, strict=True)
            ]
        return region_places(self.regions, pictures, BATCH[device_kind(self.regions.device)])


def _check(folder: Path, name: str) -> None:
    kind = None
    with suppress(OSError, ValueError, AttributeError):
        kind = json.loads((folder / "config.json").read_bytes()).get("model_type")
    if kind != DETECTOR_KIND:
        raise InputError(f"{name}: is not an OWL-ViT detector; its model_type is {kind}")
