"""Runs an image encoder over files, in batches, decoding ahead of the network."""

from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from crossground.data.pictures.images import load_image, memory_for
from crossground.encoders.protocols import ImageEncoder
from crossground.encoders.runners import runner_for
from crossground.errors import InputError
from crossground.runtime.devices import ShrinkingBatches, prefetch


class ImageFile(NamedTuple):
    path: str | Path
    content: bytes | None = None  # if it has been read


class Encoded(NamedTuple):
    """A picture's vector. A model with a `PoolingHead` also gives its T x d tokens, and its row of
    `middle_vectors`."""

    vector: np.ndarray
    tokens: np.ndarray | None = None
    middle: np.ndarray | None = None


def encoded_or_faults(
    encoder: ImageEncoder,
    files: Iterable[ImageFile],
    device: str,
    batch_size: int,
    precision: str = "float32",
) -> Iterator[Encoded | InputError]:
    """Yields what one pass makes of each file, or why it cannot be read."""
    runner = runner_for(encoder, device, precision)
    least_side = getattr(encoder, "least_side", None)

    def prepare(file: ImageFile) -> Any:
        try:
            with memory_for(file.path):
                image = load_image(file.path, least_side=least_side, content=file.content)
                return encoder.prepare(image)
        except InputError as error:
            return type(error)(str(error))  # its traceback would keep the pixels in memory

    def work(batch: Sequence[Any]) -> list[Encoded | InputError]:
        rows: Iterator[Encoded] = iter(())
        if good := [pixels for pixels in batch if not isinstance(pixels, InputError)]:
            with runner.running():
                rows = map(Encoded, *map(runner.array, _outputs(encoder, runner.batch(good))))
        return [prepared if isinstance(prepared, InputError) else next(rows) for prepared in batch]

    return ShrinkingBatches(work, batch_size)(
        prefetch(prepare, files, runner.device, 2 * batch_size)
    )


def _outputs(encoder: ImageEncoder, batch: Any) -> Sequence[Any]:
    """Returns a batch of each field of `Encoded` that the encoder has."""
    if not hasattr(encoder, "encode_with_tokens"):
        return [encoder.encode(batch)]
    return encoder.encode_with_tokens(batch)


def rows_or_faults(
    encoder: ImageEncoder,
    files: Iterable[ImageFile],
    device: str,
    batch_size: int,
    precision: str = "float32",
) -> Iterator[np.ndarray | InputError]:
    """Yields each file's vector, or why it cannot be read."""
    for encoded in encoded_or_faults(encoder, files, device, batch_size, precision):
        yield encoded if isinstance(encoded, InputError) else encoded.vector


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
