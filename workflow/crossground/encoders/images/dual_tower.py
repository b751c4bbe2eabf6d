"""Runs the image tower of a dual encoder."""

from pathlib import Path
from typing import Any

import numpy as np
import torch
import transformers
from PIL import Image

from crossground.encoders.middle import EPSILON, blocks_before_middle, centre_weights
from crossground.encoders.pooling import PoolingHead
from crossground.encoders.preprocessing import least_side
from crossground.encoders.pretrained import convert_blocks, loading
from crossground.encoders.towers import IMAGE_TOWER, TEXT_TOWER, load_without, shared_vectors
from crossground.runtime.devices import choose_device
from crossground.specs.part_settings import PretrainedSettings


class DualImages:
    """Encodes pictures as unit vectors, with the model's own processor.

    Attributes:
        examples: What the processor makes of one picture, by the name of the tower's argument.
            A tower that keeps a picture's aspect takes a mask and a grid beside the pixels.
    """

    def __init__(self, settings: PretrainedSettings, device: str, precision: str) -> None:
        self.network = load_without(TEXT_TOWER, settings.model, choose_device(device))
        side = getattr(self.network.config.vision_config, "image_size", None)
        self.least_side = least_side(side and int(np.max(side)))
        with loading(settings.model, "a dual encoder"):
            self.processor = _processor(self.network.config, settings.model, side)
            wide, tall = (self._inputs(Image.new("RGB", size)) for size in ((96, 64), (64, 96)))
            if any(wide[name].shape != tall[name].shape for name in wide):
                raise ValueError(
                    "its processor gives pictures no common size, so none can be batched"
                )
        self.examples = wide
        self.has_head = PoolingHead.of(settings.model) is not None
        _speed_up(getattr(self.network, IMAGE_TOWER, None), precision, masked=len(wide) > 1)

    def prepare(self, image: Image.Image) -> torch.Tensor:
        """Returns the pixels, or all the tower's inputs end to end if it has several."""
        inputs = list(self._inputs(image).values())
        if len(inputs) == 1:
            return inputs[0]
        return torch.cat([values.flatten().float() for values in inputs])

    def encode(self, batch: torch.Tensor) -> torch.Tensor:
        return self.encode_with_tokens(batch)[0]

    def encode_with_middle(self, batch: torch.Tensor) -> torch.Tensor:
        """Returns what a tuned classifier takes: the vectors beside the `middle_vectors`."""
        vectors, _, middle = self.encode_with_tokens(batch)
        return torch.cat([vectors, middle], dim=1)

    def encode_with_tokens(self, batch: torch.Tensor) -> tuple[torch.Tensor, ...]:
        inputs = dict.fromkeys(self.examples, batch)
        if len(inputs) > 1:
            columns = batch.split([example.numel() for example in self.examples.values()], dim=1)
            for (name, example), values in zip(self.examples.items(), columns, strict=True):
                inputs[name] = values.reshape(len(batch), *example.shape).to(example.dtype)
        output = self.network.get_image_features(**inputs, output_hidden_states=self.has_head)
        vectors = torch.nn.functional.normalize(shared_vectors(output).float())
        if not self.has_head:
            return (vectors,)
        return vectors, output.last_hidden_state, _middle_vectors(output.hidden_states)

    def _inputs(self, image: Image.Image) -> dict[str, torch.Tensor]:
        inputs = self.processor(image, return_tensors="pt", input_data_format="channels_last")
        return {name: values[0] for name, values in inputs.items()}


def _middle_vectors(hidden_states: tuple[torch.Tensor, ...]) -> torch.Tensor:
    """`middle_vectors` in torch, from the states before the first block and after each one."""
    states = hidden_states[blocks_before_middle(len(hidden_states) - 1)].float()
    standardised = torch.nn.functional.layer_norm(states, states.shape[2:], eps=EPSILON)
    weights = states.new_tensor(centre_weights(states.shape[1]))
    return torch.nn.functional.normalize((weights[:, None] * standardised).sum(dim=1))


def _processor(config: Any, folder: str, side: int | None) -> Any:
    """Loads the family's processor in its Pillow form, whose pixels are alike on every machine."""
    processor = transformers.IMAGE_PROCESSOR_MAPPING.get(type(config), {}).get("pil")
    if processor is None:  # as for towers of two families, where only the model's files can tell
        return transformers.AutoImageProcessor.from_pretrained(
            folder, local_files_only=True, trust_remote_code=False, backend="pil"
        )
    if any(Path(folder).glob("*processor_config.json")):
        return processor.from_pretrained(folder, local_files_only=True)
    square = {"height": side, "width": side}
    return processor(size=square, crop_size=square) if side else processor()


def _speed_up(tower: Any, precision: str, masked: bool) -> None:
    if tower is None:
        return
    convert_blocks(tower, precision)
    pooling = getattr(getattr(tower, "head", None), "attention", None)
    if isinstance(pooling, torch.nn.MultiheadAttention) and not masked:
        tower.head.register_forward_pre_hook(_patches_outermost)


def _patches_outermost(head: torch.nn.Module, inputs: tuple[torch.Tensor]) -> torch.Tensor:
    """In any other layout, torch's attention copies its weights once for every patch."""
    return inputs[0].transpose(0, 1).contiguous().transpose(0, 1)
