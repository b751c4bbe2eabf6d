"""The image towers of SigLIP and CLIP."""

import math

import numpy as np
from PIL import Image

from crossground.encoders.checkpoint import Checkpoint
from crossground.encoders.layers import layer_norm
from crossground.encoders.middle import middle_vectors
from crossground.encoders.onnx.blocks import Blocks
from crossground.encoders.pooling import PoolingHead
from crossground.encoders.preprocessing import Preprocessing, least_side
from crossground.numerics.lengths import unit
from crossground.specs.part_settings import PretrainedSettings


class VisionTower:
    """Turns pixels into the last layer's tokens, after the final norm.

    Attributes:
        grid: How many patches lie along each side of a picture.
        side: That side, in pixels.
    """

    def __init__(self, checkpoint: Checkpoint, precision: str) -> None:
        self.checkpoint, self.prefix = checkpoint, f"{checkpoint.prefix}vision_model."
        self.embeddings = checkpoint.under(f"{self.prefix}embeddings.")
        self.grid = math.isqrt(
            len(checkpoint[f"{self.prefix}embeddings.position_embedding.weight"])
        )
        self.kernel = checkpoint[f"{self.prefix}embeddings.patch_embedding.weight"]
        self.side = self.grid * self.kernel.shape[-1]
        self.blocks = Blocks(checkpoint, "vision", precision)

    def __call__(self, pixels: np.ndarray) -> np.ndarray:
        """Takes n x 3 x height x width, and returns n x tokens x width, any class token first."""
        return self.last_and_middle(pixels)[0]

    def last_and_middle(self, pixels: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Returns those tokens, and the states that `middle_vectors` takes."""
        count, patch = len(pixels), self.kernel.shape[-1]
        cells = pixels[:, :, : self.side, : self.side]
        cells = cells.reshape(count, -1, self.grid, patch, self.grid, patch)
        patches = cells.transpose(0, 2, 4, 1, 3, 5).reshape(count, self.grid**2, -1)
        states = patches @ self.kernel.reshape(len(self.kernel), -1).T
        states += self.embeddings.get("patch_embedding.bias", 0)
        if "class_embedding" in self.embeddings:
            states = np.insert(states, 0, self.embeddings["class_embedding"], axis=1)
        states += self.embeddings["position_embedding.weight"]
        for name in ("pre_layernorm", "pre_layrnorm"):  # CLIP's weights have the second spelling
            if f"{self.prefix}{name}.weight" in self.checkpoint:
                states = self.normalised(states, self.prefix + name)
        last, middle = self.blocks.last_and_middle(states)
        return self.normalised(last, f"{self.prefix}post_layernorm"), middle

    def normalised(self, states: np.ndarray, norm: str) -> np.ndarray:
        epsilon = self.blocks.settings["layer_norm_eps"]
        return layer_norm(states, *self.checkpoint.layer(norm), epsilon)


class OnnxImages:
    """Encodes pictures as `DualImages` does."""

    takes_arrays = True

    @staticmethod
    def best_precision(folder: str) -> str | None:
        checkpoint, steps = Checkpoint.of(folder), Preprocessing.of(folder)
        if checkpoint is None or steps is None:
            return None
        pools = {"siglip": "vision_model.head.probe", "clip": "visual_projection.weight"}
        if pools.get(checkpoint.family, "") not in checkpoint:
            return None
        side = checkpoint.tower("vision").get("image_size", 224)
        fits = (steps.crop or steps.size) == (side, side)
        return checkpoint.best_precision("vision") if fits else None

    def __init__(self, settings: PretrainedSettings, device: str, precision: str) -> None:
        self.tower = VisionTower(Checkpoint(settings.model), precision)
        self.head = PoolingHead.of(settings.model)
        steps = Preprocessing.of(settings.model)
        assert steps, "best_precision has found them"
        self.steps, self.least_side = steps, least_side(max(steps.crop or steps.size or ()))

    def prepare(self, image: Image.Image) -> np.ndarray:
        return self.steps.pixels(image)

    def encode(self, batch: np.ndarray) -> np.ndarray:
        return self.encode_with_tokens(batch)[0]

    def encode_with_tokens(self, batch: np.ndarray) -> tuple[np.ndarray, ...]:
        tokens, middle = self.tower.last_and_middle(batch)
        if self.head:
            return self.head.pool(tokens), tokens, middle_vectors(middle)
        return (unit(tokens[:, 0] @ self.tower.checkpoint["visual_projection.weight"].T),)
