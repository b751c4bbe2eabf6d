"""Runs an image encoder over files, in batches, decoding ahead of the network."""

from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np
import torch

from crossground.data.pictures.images import load_image, memory_for
from crossground.encoders.protocols import ImageEncoder
from crossground.errors import InputError
from crossground.runtime.devices import (
    ShrinkingBatches,
    choose_device,
    encoding,
    prefetch,
    to_device,
    to_numpy,
)


class ImageFile(NamedTuple):
    path: str | Path
    content: bytes | None = None  # if it has been read


def rows_or_faults(
    encoder: ImageEncoder,
    files: Iterable[ImageFile],
    device: str,
    batch_size: int,
    precision: str = "float32",
) -> Iterator[np.ndarray | InputError]:
    """Yields each file's vector, or why it cannot be read."""
    where = choose_device(device)
    least_side = getattr(encoder, "least_side", None)

    def prepare(file: ImageFile) -> torch.Tensor | InputError:
        try:
            with memory_for(file.path):
                image = load_image(file.path, least_side=least_side, content=file.content)
                return encoder.prepare(image)
        except InputError as error:
            return type(error)(str(error))  # its traceback would keep the pixels in memory

    def work(batch: Sequence[torch.Tensor | InputError]) -> list[np.ndarray | InputError]:
        rows: Iterator[np.ndarray] = iter(())
        if good := [pixels for pixels in batch if isinstance(pixels, torch.Tensor)]:
            with encoding(where, precision):
                rows = iter(to_numpy(encoder.encode(to_device(torch.stack(good), where))))
        return [prepared if isinstance(prepared, InputError) else next(rows) for prepared in batch]

    return ShrinkingBatches(work, batch_size)(prefetch(prepare, files, where, 2 * batch_size))


def image_rows(
    encoder: ImageEncoder,
    paths: Sequence[str | Path],
    device: str,
    batch_size: int,
    precision: str = "float32",
) -> Iterator[np.ndarray]:
    for row in rows_or_faults(encoder, map(ImageFile, paths), device, batch_size, precision):
        if isinstance(row, InputError):
            raise row
        yield row
