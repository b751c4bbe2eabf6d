"""RoI max pooling whose gradient is the same every time.

On CUDA, torchvision's backward pass adds up the gradients of overlapping boxes in whatever order
its threads finish.
"""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    import torch


def repeatable_roi_pool(
    maps: torch.Tensor, boxes: Sequence[torch.Tensor], side: int, scale: float
) -> torch.Tensor:
    """Pools as torchvision's `roi_pool` does, with a repeatable gradient.

    Its kernel finds each maximum, and `gather` then reads it, since that has a repeatable backward
    pass under `torch.use_deterministic_algorithms`.
    """
    import torch
    from torchvision.ops import roi_pool

    if not maps.requires_grad:
        pooled: torch.Tensor = roi_pool(maps, list(boxes), side, scale)
        return pooled
    parts = []
    for picture, corners in zip(maps, boxes, strict=True):
        rois = torch.nn.functional.pad(corners, (1, 0))  # each starts with its picture's number
        _, cells = torch.ops.torchvision.roi_pool(picture.detach()[None], rois, scale, side, side)
        cells = cells.long().transpose(0, 1)  # an empty bin has -1
        found = picture.flatten(1).gather(1, cells.clamp(min=0).flatten(1)).view(cells.shape)
        parts.append(found.masked_fill(cells < 0, 0).transpose(0, 1))
    return torch.cat(parts).contiguous()
