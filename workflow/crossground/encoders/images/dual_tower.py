"""Runs the image tower of a dual encoder."""

from pathlib import Path
from typing import Any

import torch
import transformers
from PIL import Image

from crossground.encoders.fast_layers import speed_up
from crossground.encoders.pretrained import load_tower
from crossground.encoders.towers import family_of
from crossground.runtime.devices import choose_device
from crossground.specs.part_settings import PretrainedSettings


class DualImages:
    def __init__(self, settings: PretrainedSettings, device: str, precision: str) -> None:
        self.family = family_of(settings.model)
        self.network = load_tower(self.family.images, settings.model, choose_device(device))
        side = getattr(self.network.config, "image_size", None)
        self.keeps_aspect = side is None
        self.processor = _processor(self.family.processor, settings.model, side)
        # A large JPEG is decoded at a fraction of its size, still well above the network's.
        self.least_side = 3 * max(side or 512, 224) // 2
        tower = getattr(self.network, "vision_model", self.network)
        speed_up(tower, precision, unmasked=not self.keeps_aspect)
        if hasattr(tower, "head") and not self.keeps_aspect:
            tower.head.register_forward_pre_hook(_patches_outermost)

    def prepare(self, image: Image.Image) -> torch.Tensor:
        inputs = self.processor(image, return_tensors="pt", input_data_format="channels_last")
        if not self.keeps_aspect:
            return inputs.pixel_values[0]
        grid = torch.zeros_like(inputs.pixel_values[0, :1])  # a further row holds the grid's shape
        grid[0, :2] = inputs.spatial_shapes[0]
        return torch.cat([inputs.pixel_values[0], grid])

    def encode(self, batch: torch.Tensor) -> torch.Tensor:
        if self.keeps_aspect:
            patches, grids = batch[:, :-1], batch[:, -1, :2].long()
            used = torch.arange(patches.shape[1], device=batch.device) < grids.prod(1, keepdim=True)
            outputs = self.network(patches, used.int(), grids)
        else:
            outputs = self.network(batch)
        return torch.nn.functional.normalize(getattr(outputs, self.family.output[0]).float())


def _processor(name: str, folder: str, side: int | None) -> Any:
    kind = getattr(transformers, name)
    if any(Path(folder).glob("*processor_config.json")):
        return kind.from_pretrained(folder, local_files_only=True)
    square = {"height": side, "width": side}
    return kind(size=square, crop_size=square) if side else kind()


def _patches_outermost(head: torch.nn.Module, inputs: tuple[torch.Tensor]) -> torch.Tensor:
    """In any other layout, torch's attention copies its weights once for every patch."""
    return inputs[0].transpose(0, 1).contiguous().transpose(0, 1)
