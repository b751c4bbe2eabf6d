"""Gives each of a local run's GPU jobs a card of its own."""

import os
import subprocess
import threading
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from itertools import takewhile

from crossground.errors import InputError

VISIBLE = "CUDA_VISIBLE_DEVICES"


def usable_cards(device: str) -> list[str]:
    """The cards that this device setting allows, as `CUDA_VISIBLE_DEVICES` names them."""
    if VISIBLE in os.environ:
        names = [name.strip() for name in os.environ[VISIBLE].split(",")]
        # CUDA ignores a name that is not valid, and all that follow it.
        cards = list(takewhile(lambda name: name and not name.startswith("-"), names))
    else:
        cards = [str(number) for number in range(_installed_cards())]
    if not (number := device.partition(":")[2]):
        return cards
    if int(number) >= len(cards):
        raise InputError(
            f"The device is set to {device}, but the number of visible cards is {len(cards)}. "
            "They are counted from cuda:0."
        )
    return [cards[int(number)]]


def _installed_cards() -> int:
    query = ["nvidia-smi", "--query-gpu=index", "--format=csv,noheader"]
    try:
        return len(subprocess.check_output(query, text=True, timeout=30).splitlines())
    except (OSError, subprocess.SubprocessError):
        return 0


class CardPool:
    """If more jobs run than there are cards, they share the cards evenly."""

    def __init__(self, cards: Sequence[str]) -> None:
        self.jobs_on = dict.fromkeys(cards, 0)
        self._lock = threading.Lock()

    @contextmanager
    def lend(self) -> Iterator[dict[str, str]]:
        """Yields the environment variables that show a job one card alone."""
        if not self.jobs_on:
            yield {}
            return
        with self._lock:
            card = min(self.jobs_on, key=self.jobs_on.__getitem__)
            self.jobs_on[card] += 1
        try:
            yield {VISIBLE: card}
        finally:
            with self._lock:
                self.jobs_on[card] -= 1
