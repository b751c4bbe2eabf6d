"""Runs a region encoder over images, with one backbone pass for all of an image's boxes."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np
import torch

from crossground.data.boxes import from_unit, to_unit
from crossground.data.pictures.images import load_image
from crossground.encoders.protocols import RegionEncoder
from crossground.runtime.devices import (
    ShrinkingBatches,
    choose_device,
    encoding,
    prefetch,
    to_device,
    to_numpy,
)


class Request(NamedTuple):
    path: str | Path
    size: tuple[int, int]
    boxes: np.ndarray


def encode_regions(
    encoder: RegionEncoder,
    requests: Sequence[Request],
    device: str,
    batch_size: int,
    precision: str = "float32",
) -> Iterator[tuple[np.ndarray, np.ndarray]]:
    """Yields each image's boxes, and their vectors in half precision."""
    where = choose_device(device)

    def prepare(request: Request) -> tuple[Request, torch.Tensor]:
        return request, encoder.prepare(load_image(request.path, request.size))

    def work(batch: Sequence[tuple[Request, torch.Tensor]]) -> list[tuple[np.ndarray, np.ndarray]]:
        by_shape, results = defaultdict(list), {}
        for place, (_, pixels) in enumerate(batch):
            by_shape[pixels.shape].append(place)
        for places in by_shape.values():
            group = [batch[place][0] for place in places]
            stacked = to_device(torch.stack([batch[place][1] for place in places]), where)
            boxes = [to_device(to_unit(request.boxes, *request.size), where) for request in group]
            with encoding(where, precision):
                encoded = encoder.encode(stacked, boxes)
            for place, request, (edges, vectors) in zip(places, group, encoded, strict=True):
                found = from_unit(to_numpy(edges), *request.size)
                results[place] = found, to_numpy(vectors).astype(np.float16)
        return [results[place] for place in range(len(batch))]

    return ShrinkingBatches(work, batch_size)(prefetch(prepare, requests, where, 2 * batch_size))
