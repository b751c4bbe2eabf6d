"""A timm convolutional network's last two stages, averaged over each box."""

from collections.abc import Sequence
from typing import TYPE_CHECKING

from PIL import Image

from crossground.encoders.pretrained import load_timm, pixels
from crossground.runtime.devices import choose_device
from crossground.specs.part_settings import PretrainedSettings
from crossground.specs.parts import Cost, EncoderPart
from crossground.specs.settings import Count, setting

if TYPE_CHECKING:
    import torch

SAMPLES_PER_SIDE = 7


class RoiPooledSettings(PretrainedSettings):
    size: Count = setting("Images are stretched to a square of this side", 448, ge=32)


class RoiPooledRegions:
    def __init__(self, settings: RoiPooledSettings, device: str, precision: str) -> None:
        self.network = load_timm(settings.model, choose_device(device))
        self.size = settings.size

    def prepare(self, image: Image.Image) -> "torch.Tensor":
        config = self.network.pretrained_cfg
        return pixels(image, (self.size, self.size), config["mean"], config["std"])

    def encode(
        self, batch: "torch.Tensor", boxes: Sequence["torch.Tensor"]
    ) -> list[tuple["torch.Tensor", "torch.Tensor"]]:
        import torch
        from torch.nn.functional import normalize
        from torchvision.ops import roi_align

        batch = batch.contiguous(memory_format=torch.channels_last)
        stages = self.network.forward_intermediates(batch, indices=2, intermediates_only=True)
        pooled = []
        for maps in stages:
            scaled = [edges * maps.shape[-1] for edges in boxes]
            means = roi_align(
                maps.float(), scaled, 1, sampling_ratio=SAMPLES_PER_SIDE, aligned=True
            )
            pooled.append(normalize(means.flatten(1)))
        vectors = torch.cat(pooled, dim=1).split([len(edges) for edges in boxes])
        return list(zip(boxes, vectors, strict=True))


PART = EncoderPart(
    role="regions",
    name="roi_pooled",
    code="RoiPooledRegions",
    label="Pooled maps",
    summary="A timm convolutional network's last two stages, averaged over each box.",
    settings=RoiPooledSettings,
    network="convolutional",
    cost=Cost(0.68, 0.65, 75),
    place=1,
)
