"""Runs an image encoder over files, in batches, decoding ahead of the network."""

from collections.abc import Iterator, Sequence
from pathlib import Path

import numpy as np
import torch

from crossground.data.images import load_image
from crossground.encoders.protocols import ImageEncoder
from crossground.runtime.devices import (
    ShrinkingBatches,
    choose_device,
    encoding,
    prefetch,
    to_device,
    to_numpy,
)


def image_rows(
    encoder: ImageEncoder,
    paths: Sequence[str | Path],
    device: str,
    batch_size: int,
    precision: str = "float32",
) -> Iterator[np.ndarray]:
    where = choose_device(device)

    def work(batch: Sequence[torch.Tensor]) -> np.ndarray:
        with encoding(where, precision):
            return to_numpy(encoder.encode(to_device(torch.stack(list(batch)), where)))

    def prepare(path: str | Path) -> torch.Tensor:
        return encoder.prepare(load_image(path))

    return ShrinkingBatches(work, batch_size)(prefetch(prepare, paths, where, 2 * batch_size))
