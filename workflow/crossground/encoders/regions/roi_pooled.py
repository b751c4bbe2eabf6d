"""A timm convolutional network's last two stages, averaged over each box."""

from collections.abc import Sequence

import torch
from PIL import Image
from torch.nn.functional import normalize
from torchvision.ops import roi_align

from crossground.encoders.pretrained import load_timm, pixels
from crossground.runtime.devices import choose_device

SAMPLES_PER_SIDE = 7


class RoiPooledRegions:
    """Images are stretched to a square of `size` pixels, so that they batch."""

    def __init__(self, model: str, size: int = 448, device: str = "cpu") -> None:
        self.network, self.size = load_timm(model, choose_device(device)), size

    def prepare(self, image: Image.Image) -> torch.Tensor:
        config = self.network.pretrained_cfg
        return pixels(image, (self.size, self.size), config["mean"], config["std"])

    def encode(
        self, batch: torch.Tensor, boxes: Sequence[torch.Tensor]
    ) -> list[tuple[torch.Tensor, torch.Tensor]]:
        batch = batch.contiguous(memory_format=torch.channels_last)
        stages = self.network.forward_intermediates(batch, indices=2, intermediates_only=True)
        pooled = []
        for maps in stages:
            scaled = [own * maps.shape[-1] for own in boxes]
            means = roi_align(
                maps.float(), scaled, 1, sampling_ratio=SAMPLES_PER_SIDE, aligned=True
            )
            pooled.append(normalize(means.flatten(1)))
        vectors = torch.cat(pooled, dim=1).split([len(own) for own in boxes])
        return list(zip(boxes, vectors, strict=True))


PART = RoiPooledRegions
