"""OWL-ViT's own boxes, one for each patch, and the whole image.

OWL-ViT scores patch f for the unit query q as (cos(Wf + b, q) + shift(f)) * scale(f). With
u = scale / |Wf + b|, that is the dot product of the region vector (u f, u, shift * scale) and the
phrase vector (W'q, b.q, 1). So the stored vectors give the zero-shot score and keep all of f.
"""

from collections.abc import Sequence
from typing import TYPE_CHECKING

from PIL import Image

from crossground.encoders.pretrained import load_transformer, pixels
from crossground.runtime.devices import choose_device
from crossground.specs.part_settings import PretrainedSettings
from crossground.specs.parts import Cost, EncoderPart

if TYPE_CHECKING:
    import torch

MEAN, STD = (0.48145466, 0.4578275, 0.40821073), (0.26862954, 0.26130258, 0.27577711)


class OwlVitRegions:
    def __init__(self, settings: PretrainedSettings, device: str, precision: str) -> None:
        from crossground.encoders.fast_layers import speed_up

        self.network = load_transformer(
            "OwlViTForObjectDetection", settings.model, choose_device(device)
        )
        speed_up(self.network.owlvit.vision_model, precision, unmasked=True)

    def prepare(self, image: Image.Image) -> "torch.Tensor":
        side = self.network.config.vision_config.image_size
        return pixels(image, (side, side), MEAN, STD)

    def encode(
        self, batch: "torch.Tensor", boxes: Sequence["torch.Tensor"]
    ) -> list[tuple["torch.Tensor", "torch.Tensor"]]:
        import torch
        from torchvision.ops import box_convert

        grid = self.network.image_embedder(batch)[0].float()
        patches, head = grid.flatten(1, 2), self.network.class_head
        with torch.autocast(batch.device.type, enabled=False):  # half precision blurs the boxes
            found = box_convert(self.network.box_predictor(patches, grid), "cxcywh", "xyxy")
            scale = head.elu(head.logit_scale(patches)) + 1
            gain = scale / (head.dense0(patches).norm(dim=-1, keepdim=True) + 1e-6)
            vectors = torch.cat([patches * gain, gain, head.logit_shift(patches) * scale], dim=-1)
        whole = found.new_tensor([[0, 0, 1, 1]])
        return [
            (torch.cat([edges, whole]), torch.cat([rows, rows.mean(dim=0, keepdim=True)]))
            for edges, rows in zip(found, vectors, strict=True)
        ]


PART = EncoderPart(
    role="regions",
    name="owlvit",
    code="OwlVitRegions",
    label="OWL-ViT",
    summary="An open-vocabulary detector's box for each patch.",
    settings=PretrainedSettings,
    network="transformer",
    sensitive=True,
    space="owlvit",
    proposes_boxes=True,
    cost=Cost(1.9, 0.9, 40),
    place=3,
)
