"""Where torch runs, at what precision, and how it is kept fed."""

import sys
from collections import deque
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import AbstractContextManager, nullcontext
from typing import Any, Generic, TypeVar

import numpy as np
import torch

from crossground.errors import InputError

T = TypeVar("T")
R = TypeVar("R")


def choose_device(name: str = "auto") -> torch.device:
    present = {"cuda": torch.cuda.is_available(), "mps": torch.backends.mps.is_available()}
    if name == "auto":
        name = next((kind for kind in present if present[kind]), "cpu")
    if not present.get(name, True):
        raise InputError(f"the device is set to {name}, but torch finds none; use device: auto")
    return torch.device(name)


def mixed_precision(device: torch.device, training: bool = False) -> AbstractContextManager[Any]:
    """Half precision on CUDA. Training takes bfloat16, whose range needs no loss scaling."""
    if device.type != "cuda" or (training and not torch.cuda.is_bf16_supported()):
        return nullcontext()
    return torch.autocast("cuda", torch.bfloat16 if training else torch.float16)


def to_device(values: np.ndarray | torch.Tensor, device: torch.device) -> torch.Tensor:
    tensor = torch.as_tensor(values)
    if device.type == "cuda" and tensor.device.type == "cpu":
        return tensor.pin_memory().to(device, non_blocking=True)
    return tensor.to(device)


def to_numpy(tensor: torch.Tensor) -> np.ndarray:
    return tensor.detach().float().cpu().numpy()


def prefetch(load: Callable[[T], R], items: Iterable[T], ahead: int = 2) -> Iterator[R]:
    """`map(load, items)`, worked out ahead of the consumer on background threads."""
    if torch.get_num_threads() == 1 and choose_device().type == "cpu":
        # A job with one core has nothing to overlap, and a second thread would only contend.
        yield from map(load, items)
        return
    pending: deque[Future[R]] = deque()
    with ThreadPoolExecutor(torch.get_num_threads()) as pool:
        for item in items:
            pending.append(pool.submit(load, item))
            if len(pending) > ahead:
                yield pending.popleft().result()
        while pending:
            yield pending.popleft().result()


class ShrinkingBatches(Generic[T, R]):
    """Applies `work` to batches, halving their size for good whenever GPU memory runs out."""

    def __init__(self, work: Callable[[Sequence[T]], Iterable[R]], size: int) -> None:
        self.work, self.size = work, size

    def __call__(self, items: Iterable[T]) -> Iterator[R]:
        waiting: list[T] = []
        for item in items:
            waiting.append(item)
            while len(waiting) >= self.size:
                yield from self._take(waiting)
        while waiting:
            yield from self._take(waiting)

    def _take(self, waiting: list[T]) -> list[R]:
        batch = waiting[: self.size]
        try:
            results = list(self.work(batch))
        except RuntimeError as error:
            if "out of memory" not in str(error) or len(batch) == 1:
                raise
        else:
            del waiting[: len(batch)]
            return results
        self.size = len(batch) // 2
        torch.cuda.empty_cache()
        print(f"Out of GPU memory; the batch is now {self.size}", file=sys.stderr)
        return []
