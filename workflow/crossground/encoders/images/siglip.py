"""SigLIP's image tower, as unit vectors in the space it shares with its text tower."""

import torch
from PIL import Image

from crossground.encoders.fast_layers import speed_up
from crossground.encoders.pretrained import load_transformer, pixels
from crossground.runtime.devices import choose_device
from crossground.specs.part_settings import PretrainedSettings
from crossground.specs.parts import Cost, EncoderPart


class SiglipImages:
    def __init__(self, settings: PretrainedSettings, device: str, precision: str) -> None:
        self.network = load_transformer("SiglipVisionModel", settings.model, choose_device(device))
        tower = getattr(self.network, "vision_model", self.network)
        speed_up(tower, precision, unmasked=True)
        tower.head.register_forward_pre_hook(_patches_outermost)

    def prepare(self, image: Image.Image) -> torch.Tensor:
        side = self.network.config.image_size
        return pixels(image, (side, side), mean=[0.5] * 3, std=[0.5] * 3)

    def encode(self, batch: torch.Tensor) -> torch.Tensor:
        return torch.nn.functional.normalize(self.network(batch).pooler_output.float())


def _patches_outermost(head: torch.nn.Module, inputs: tuple[torch.Tensor]) -> torch.Tensor:
    """In any other layout, torch's attention copies its weights once for every patch."""
    return inputs[0].transpose(0, 1).contiguous().transpose(0, 1)


PART = EncoderPart(
    role="images",
    name="siglip",
    code="SiglipImages",
    label="SigLIP",
    summary="A SigLIP model's image tower.",
    settings=PretrainedSettings,
    network="transformer",
    space="siglip",
    cost=Cost(0.65, 0.003),
    place=2,
)
