"""Runs a VGG on a processor in less time and memory, with the same sums in the same order."""

from __future__ import annotations

from typing import TYPE_CHECKING

if TYPE_CHECKING:
    import torch
    from torch import nn


def suits(batch: torch.Tensor) -> bool:
    """Tells whether oneDNN would run these layers anyway, in float32 and with no gradient."""
    import torch

    plain = batch.is_contiguous() and not torch.is_autocast_enabled("cpu")
    has_onednn = torch.backends.mkldnn.is_available()
    return batch.is_cpu and has_onednn and plain and not torch.is_grad_enabled()


def trunk_maps(trunk: nn.Module, batch: torch.Tensor) -> torch.Tensor:
    """Runs the convolutional layers, a picture at a time.

    Each picture stays in oneDNN's layout, which torch would convert at every layer.
    """
    import torch

    return torch.cat([trunk(picture.to_mkldnn()).to_dense() for picture in batch.split(1)])


def head_vectors(head: nn.Module, pooled: torch.Tensor) -> torch.Tensor:
    """Runs the fully connected layers on pooled boxes.

    timm's fc6 is a convolution, whose kernel is slow for an output one cell wide. So the boxes are
    laid side by side.
    """
    from torch import nn
    from torch.nn.functional import conv2d

    first, *others = head.children()
    assert isinstance(first, nn.Conv2d)
    side_by_side = pooled.permute(1, 2, 0, 3).flatten(2)[None]
    columns = conv2d(side_by_side, first.weight, first.bias, stride=first.kernel_size)
    vectors: torch.Tensor = nn.Sequential(*others)(columns.transpose(0, 3).contiguous())
    return vectors
