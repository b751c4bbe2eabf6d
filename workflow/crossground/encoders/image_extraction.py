"""Runs an image encoder over files, in batches, decoding ahead of the network."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np
import torch

from crossground.devices import (
    ShrinkingBatches,
    choose_device,
    mixed_precision,
    prefetch,
    to_device,
    to_numpy,
)
from crossground.encoders.protocols import ImageEncoder
from crossground.images import load_image
from crossground.progress import progress


def encode_images(
    encoder: ImageEncoder, paths: Sequence[str | Path], device: str, batch_size: int
) -> np.ndarray:
    where = choose_device(device)

    def work(batch: Sequence[torch.Tensor]) -> np.ndarray:
        with torch.inference_mode(), mixed_precision(where):
            return to_numpy(encoder.encode(to_device(torch.stack(list(batch)), where)))

    prepared = prefetch(lambda path: encoder.prepare(load_image(path)), paths, 2 * batch_size)
    rows = ShrinkingBatches(work, batch_size)(progress(prepared, "Encoding images", len(paths)))
    return np.array(list(rows), np.float32)
