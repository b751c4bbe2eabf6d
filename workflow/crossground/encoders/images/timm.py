"""Any timm model's last layer before its classifier; for VGG, that is fc7."""

import torch
from PIL import Image
from timm.data import create_transform, resolve_model_data_config

from crossground.encoders.pretrained import load_timm
from crossground.runtime.devices import choose_device


class TimmImages:
    def __init__(self, model: str, device: str = "cpu") -> None:
        self.network = load_timm(model, choose_device(device))
        self.transform = create_transform(**resolve_model_data_config(self.network))

    def prepare(self, image: Image.Image) -> torch.Tensor:
        return self.transform(image)

    def encode(self, batch: torch.Tensor) -> torch.Tensor:
        maps = self.network.forward_features(batch.contiguous(memory_format=torch.channels_last))
        return self.network.forward_head(maps, pre_logits=True)


PART = TimmImages
