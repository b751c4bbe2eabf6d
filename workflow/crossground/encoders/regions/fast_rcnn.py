"""Fast R-CNN features: one pass of a trunk per image, RoI max pooling, then the network's head."""

import pickle
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any, Literal

from PIL import Image

from crossground.encoders import vgg_layers
from crossground.encoders.pretrained import load_timm, pixels
from crossground.encoders.roi_pooling import repeatable_roi_pool
from crossground.errors import InputError
from crossground.runtime.devices import choose_device
from crossground.specs.part_settings import PretrainedSettings
from crossground.specs.parts import Cost, EncoderPart
from crossground.specs.settings import Count, OptionalFile, Positive, Settings, Text, Whole, setting

if TYPE_CHECKING:
    import torch
    from torch import nn

STRIDE, POOLED = 16, 7
CAFFE_MEAN_RGB = (122.7717 / 255, 115.9465 / 255, 102.9801 / 255)
TORCHVISION_NAMES = {"classifier.0.": "pre_logits.fc1.", "classifier.3.": "pre_logits.fc2."}


class TuningSettings(Settings):
    """Says how Fast R-CNN is tuned. The defaults are Girshick's (2015), but for the proposals."""

    data: Text | None = setting(
        "A folder or archive in VOC's layout, in place of the download", None
    )
    proposals: Count = setting(
        "The number of EdgeBoxes proposals for each image, found from colour gradients", 1000
    )
    steps: Count = setting("The number of training steps", 40_000)
    images: Count = setting("The number of images in a step", 2)
    regions: Count = setting(
        "The number of regions sampled from each image, a quarter of them on objects", 64
    )
    optimizer: Literal["sgd", "adam"] = setting("`adam` is AdamW", "sgd")
    learning_rate: Positive = setting(
        "The learning rate, which falls to a tenth for the last quarter of the steps", 1e-3
    )
    trunk: bool = setting(
        "Whether to train the convolutional layers too, except the first two stages", True
    )
    seed: Whole = setting("The random seed for the order, the flips and the samples", 0)


class FastRcnnSettings(PretrainedSettings):
    checkpoint: OptionalFile = setting(
        "Weights tuned for detection, with timm's or torchvision's names. `tune:voc2007` has the "
        "workflow tune them, and `auto` does that "
        "[only with a GPU](full-run.md#fine-tuning-fast-r-cnn)",
        None,
    )
    tuning: TuningSettings | None = setting(
        "The settings of the fine-tuning that `tune:voc2007` and `auto` ask for", None
    )
    caffe: bool = setting(
        "Whether the checkpoint expects BGR values from 0 to 255, as Caffe's do", False
    )
    short_side: Count = setting(
        "The length in pixels to which an image's short side is resized", 600
    )

    @property
    def schedule(self) -> TuningSettings:
        return self.tuning or TuningSettings()


class FastRcnnRegions:
    def __init__(self, settings: FastRcnnSettings, device: str, precision: str) -> None:
        from timm.models.resnet import ResNet
        from torch import nn

        self.network = load_timm(settings.model, choose_device(device))
        self.caffe, self.short_side = settings.caffe, settings.short_side
        self.early, self.late, self.head = _stages(self.network, settings.model)
        # oneDNN rounds a batch norm differently.
        has_norm = any(isinstance(layer, nn.BatchNorm2d) for layer in self.network.modules())
        self.is_plain_vgg = not has_norm and not isinstance(self.network, ResNet)
        if settings.checkpoint:
            self._load(settings.checkpoint)

    def prepare(self, image: Image.Image) -> "torch.Tensor":
        scale = self.short_side * min(1 / min(image.size), 5 / 3 / max(image.size))
        width, height = (max(STRIDE, round(side * scale)) for side in image.size)
        if self.caffe:
            return pixels(image, (width, height), CAFFE_MEAN_RGB, [1 / 255] * 3).flip(0)
        config = self.network.pretrained_cfg
        return pixels(image, (width, height), config["mean"], config["std"])

    def encode(
        self, batch: "torch.Tensor", boxes: Sequence["torch.Tensor"]
    ) -> list[tuple["torch.Tensor", "torch.Tensor"]]:
        from torch import nn

        height, width = batch.shape[-2:]
        trunk = nn.Sequential(self.early, self.late)
        quick = self.is_plain_vgg and vgg_layers.suits(batch) and any(map(len, boxes))
        maps = vgg_layers.trunk_maps(trunk, batch) if quick else trunk(batch)
        scaled = [edges * edges.new_tensor([width - 1, height - 1] * 2) for edges in boxes]
        pooled = repeatable_roi_pool(maps.float(), scaled, POOLED, 1 / STRIDE)
        vectors = vgg_layers.head_vectors(self.head, pooled) if quick else self.head(pooled)
        return list(zip(boxes, vectors.flatten(1).split(list(map(len, boxes))), strict=True))

    def _load(self, checkpoint: str) -> None:
        import safetensors.torch
        import torch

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
            if name.startswith(("head.", "fc.")) or name.endswith("num_batches_tracked"):
                continue
            if name not in stored or stored[name].numel() != weight.numel():
                raise InputError(f"{checkpoint}: has no {name} of shape {tuple(weight.shape)}")
            weight.copy_(stored[name].reshape(weight.shape))


def _stages(network: Any, name: str) -> tuple["nn.Module", "nn.Module", "nn.Module"]:
    """Returns the trunk's first two stages, the rest of it down to a stride of 16, and the head."""
    from timm.models.resnet import ResNet
    from torch import nn

    if hasattr(getattr(network, "pre_logits", None), "fc2"):
        pools = [n for n, layer in enumerate(network.features) if isinstance(layer, nn.MaxPool2d)]
        # RoI pooling replaces the last max pooling.
        return network.features[: pools[1]], network.features[pools[1] : -1], network.pre_logits
    if not isinstance(network, ResNet):
        raise InputError(f"{name}: fast_rcnn needs a VGG or a ResNet; roi_pooled takes others")
    stem = network.conv1, network.bn1, network.act1, network.maxpool, network.layer1
    head = nn.Sequential(network.layer4, network.global_pool)
    return nn.Sequential(*stem), nn.Sequential(network.layer2, network.layer3), head


PART = EncoderPart(
    role="regions",
    name="fast_rcnn",
    code="FastRcnnRegions",
    label="Fast R-CNN",
    summary="A timm VGG's fc7, or a ResNet's last stage, on each box's pooled map.",
    settings=FastRcnnSettings,
    network="convolutional",
    cost=Cost(5.2, 0.87, 30),
    place=2,
)
