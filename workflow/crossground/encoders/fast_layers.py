"""Makes a frozen transformer's layers fast at reduced precision."""

from collections.abc import Iterator
from functools import cache
from typing import Any

import torch
from torch import nn

from crossground.runtime.precision import has_vnni

ATTENTION = "crossground"
CACHED_CELLS = 1 << 16


class Int8Linear(nn.Module):
    """Runs a linear layer in 8-bit integers.

    Weights are scaled for each output and inputs for each token, so batches change nothing.
    """

    def __init__(self, layer: nn.Linear) -> None:
        super().__init__()
        self.levels, scales = _quantised(layer.weight)
        self.scales, self.bias = scales.T, layer.bias

    def forward(self, inputs: torch.Tensor) -> torch.Tensor:
        levels, scales = _quantised(inputs.flatten(0, -2))
        with torch.autocast("cpu", enabled=False):
            if has_integer_kernel():
                sums = torch._int_mm(levels, self.levels.T)
            else:
                sums = levels.float() @ self.levels.T.float()
        kept = torch.get_autocast_dtype("cpu") if torch.is_autocast_enabled("cpu") else torch.float
        outputs = torch.empty_like(sums, dtype=kept)
        for block, scale, output in _cached_blocks(sums, scales, outputs):
            scaled = block.float().mul_(scale)
            output.copy_(torch.addcmul(self.bias, scaled, self.scales, out=scaled))
        return outputs.unflatten(0, inputs.shape[:-1])


@cache
def has_integer_kernel() -> bool:
    """Tells whether torch multiplies 8-bit integers quickly and correctly here.

    Without VNNI, torch's kernel is slow; if oneDNN is told not to use it, its sums overflow.
    """
    largest = torch.full((32, 64), 127, dtype=torch.int8)
    return has_vnni() and bool((torch._int_mm(largest, largest.T) == 64 * 127**2).all())


def _quantised(rows: torch.Tensor) -> tuple[torch.Tensor, torch.Tensor]:
    levels = torch.empty(rows.shape, dtype=torch.int8)
    scales = torch.empty(len(rows), 1)
    for block, level, scale in _cached_blocks(rows, levels, scales):
        block = block.float()
        scale.copy_(block.abs().amax(dim=1, keepdim=True).clamp_(min=1e-12) / 127)
        level.copy_((block / scale).round_())
    return levels, scales


def _cached_blocks(*matrices: torch.Tensor) -> Iterator[tuple[torch.Tensor, ...]]:
    """Splits matrices into blocks of rows that stay in the processor's cache between steps."""
    step = max(1, CACHED_CELLS // matrices[0].shape[1])
    return zip(*(matrix.split(step) for matrix in matrices), strict=True)


def speed_up(tower: Any, precision: str, unmasked: bool = False) -> None:
    """Converts the linear layers of `tower`'s blocks once; autocast would do it at every batch.

    Norms, the residual stream and all outside the blocks stay in float32.
    """
    if precision == "float32" or not hasattr(tower, "encoder"):
        return
    for name, layer in list(tower.encoder.named_modules()):
        if not isinstance(layer, nn.Linear):
            continue
        if precision != "int8":
            layer.to(getattr(torch, precision))
        elif layer.bias is not None:
            tower.encoder.set_submodule(name, Int8Linear(layer))
    if unmasked and next(tower.parameters()).device.type == "cpu":
        from transformers import AttentionInterface

        AttentionInterface.register(ATTENTION, _attend)
        tower.config._attn_implementation = ATTENTION


def _attend(
    layer: nn.Module,
    queries: torch.Tensor,
    keys: torch.Tensor,
    values: torch.Tensor,
    mask: None,
    scaling: float,
    **unused: Any,
) -> tuple[torch.Tensor, None]:
    """Computes attention without a mask.

    Plain products, an image at a time: torch's fused attention gains nothing from bfloat16.
    """
    parts = (tensor.contiguous() for tensor in (queries * scaling, keys, values))
    mixed = [(q @ k.mT).softmax(dim=-1) @ v for q, k, v in zip(*parts, strict=True)]
    return torch.stack(mixed).transpose(1, 2), None
