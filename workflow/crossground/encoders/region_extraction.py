"""Runs a region encoder over images, with one backbone pass for all of an image's boxes."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pandas as pd
import torch

from crossground.boxes import enclose, from_unit, to_unit
from crossground.devices import (
    ShrinkingBatches,
    choose_device,
    mixed_precision,
    prefetch,
    to_device,
    to_numpy,
)
from crossground.encoders.protocols import RegionEncoder
from crossground.images import load_image
from crossground.progress import progress
from crossground.shards import Shards, write_shard

NO_BOXES = np.empty((0, 4), np.int32)


class Request(NamedTuple):
    path: str | Path
    size: tuple[int, int]
    boxes: np.ndarray


def encode_regions(
    encoder: RegionEncoder, requests: Sequence[Request], device: str, batch_size: int
) -> Iterator[tuple[np.ndarray, np.ndarray]]:
    """Each image's boxes, and their vectors in half precision."""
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
            boxes = [to_device(to_unit(own.boxes, *own.size), where) for own in group]
            with torch.inference_mode(), mixed_precision(where):
                encoded = encoder.encode(stacked, boxes)
            for place, own, (edges, vectors) in zip(places, group, encoded, strict=True):
                found = from_unit(to_numpy(edges), *own.size)
                results[place] = found, to_numpy(vectors).astype(np.float16)
        return [results[place] for place in range(len(batch))]

    prepared = prefetch(prepare, requests, 2 * batch_size)
    return ShrinkingBatches(work, batch_size)(progress(prepared, "Regions", len(requests)))


def write_region_shard(
    path: str | Path,
    encoder: RegionEncoder,
    images: pd.DataFrame,
    phrases: pd.DataFrame,
    proposals: Shards | None,
    device: str,
    batch_size: int,
) -> None:
    """With given proposals, training and validation images also get their true boxes, flagged.

    A test image's true boxes are never encoded.
    """
    known = images["image_id"][images["split"] != "test"]
    truths = defaultdict(set)
    boxed = phrases[phrases["image_id"].isin(known)]
    for key, boxes in zip(boxed["image_id"], boxed["boxes"], strict=True):
        if len(boxes) and proposals is not None:
            truths[key].add(tuple(enclose(boxes)))
    requests = []
    for image in images.itertuples():
        proposed = NO_BOXES if proposals is None else proposals.rows(image.image_id, "boxes")
        boxes = np.vstack([proposed, *sorted(truths[image.image_id])])
        requests.append(Request(image.path, (image.width, image.height), boxes))
    encoded = list(encode_regions(encoder, requests, device, batch_size))
    counts = [len(boxes) for boxes, _ in encoded]
    annotated = [
        np.arange(count) >= count - len(truths[key])
        for key, count in zip(images["image_id"], counts, strict=True)
    ]
    arrays = {
        "boxes": np.vstack([NO_BOXES, *(boxes for boxes, _ in encoded)]),
        "vectors": np.vstack([rows for _, rows in encoded] or [np.empty((0, 0), np.float16)]),
        "annotated": np.concatenate([np.empty(0, bool), *annotated]),
    }
    write_shard(path, list(images["image_id"]), arrays, counts)
