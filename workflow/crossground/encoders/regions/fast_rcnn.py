"""Fast R-CNN features: one pass of VGG per image, RoI max pooling, then fc6 and fc7."""

import pickle
from collections.abc import Sequence

import safetensors.torch
import torch
from PIL import Image
from torchvision.ops import roi_pool

from crossground.encoders.pretrained import load_timm, pixels
from crossground.errors import InputError
from crossground.runtime.devices import choose_device
from crossground.specs.part_settings import PretrainedSettings
from crossground.specs.parts import Cost, EncoderPart
from crossground.specs.settings import Count, OptionalFile, setting

STRIDE, POOLED = 16, 7
CAFFE_MEAN_RGB = (122.7717 / 255, 115.9465 / 255, 102.9801 / 255)
TORCHVISION_NAMES = {"classifier.0.": "pre_logits.fc1.", "classifier.3.": "pre_logits.fc2."}


class FastRcnnSettings(PretrainedSettings):
    checkpoint: OptionalFile = setting(
        "Weights tuned for detection, with timm's or torchvision's names", None
    )
    caffe: bool = setting("Whether those expect BGR values up to 255", False)
    short_side: Count = setting("Images are resized to this", 600)


class FastRcnnRegions:
    def __init__(self, settings: FastRcnnSettings, device: str, precision: str) -> None:
        self.network = load_timm(settings.model, choose_device(device))
        self.caffe, self.short_side = settings.caffe, settings.short_side
        if not hasattr(getattr(self.network, "pre_logits", None), "fc2"):
            raise InputError(
                f"{settings.model}: fast_rcnn needs a VGG; use roi_pooled for other networks"
            )
        if settings.checkpoint:
            self._load(settings.checkpoint)

    def prepare(self, image: Image.Image) -> torch.Tensor:
        scale = self.short_side * min(1 / min(image.size), 5 / 3 / max(image.size))
        width, height = (max(STRIDE, round(side * scale)) for side in image.size)
        if self.caffe:
            return pixels(image, (width, height), CAFFE_MEAN_RGB, [1 / 255] * 3).flip(0)
        config = self.network.pretrained_cfg
        return pixels(image, (width, height), config["mean"], config["std"])

    def encode(
        self, batch: torch.Tensor, boxes: Sequence[torch.Tensor]
    ) -> list[tuple[torch.Tensor, torch.Tensor]]:
        height, width = batch.shape[-2:]
        maps = self.network.features[:-1](batch)  # RoI pooling replaces the last max pooling
        scaled = [own * own.new_tensor([width - 1, height - 1] * 2) for own in boxes]
        pooled = roi_pool(maps.float(), scaled, POOLED, 1 / STRIDE)
        vectors = self.network.pre_logits(pooled).flatten(1).split([len(own) for own in boxes])
        return list(zip(boxes, vectors, strict=True))

    def _load(self, checkpoint: str) -> None:
        try:
            if checkpoint.endswith(".safetensors"):
                stored = safetensors.torch.load_file(checkpoint)
            else:
                stored = torch.load(checkpoint, map_location="cpu", weights_only=True)
        except (
            OSError,
            RuntimeError,
            pickle.UnpicklingError,
            safetensors.SafetensorError,
        ) as error:
            raise InputError(f"{checkpoint}: not a file of weights ({error})") from None
        for theirs, ours in TORCHVISION_NAMES.items():
            stored = {name.replace(theirs, ours): value for name, value in stored.items()}
        for name, weight in self.network.state_dict().items():
            if name.startswith("head."):
                continue
            if name not in stored or stored[name].numel() != weight.numel():
                raise InputError(f"{checkpoint}: has no {name} of shape {tuple(weight.shape)}")
            weight.copy_(stored[name].reshape(weight.shape))


PART = EncoderPart(
    role="regions",
    name="fast_rcnn",
    code="FastRcnnRegions",
    label="Fast R-CNN",
    summary="The fc7 layer of a timm VGG, on each box's pooled map.",
    settings=FastRcnnSettings,
    network="convolutional",
    cost=Cost(7.0, 0.87),
    place=2,
)
