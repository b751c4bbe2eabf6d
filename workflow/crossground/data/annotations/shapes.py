"""The upright box around an outline, a turned box or a mask."""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np

from crossground.data.boxes import four_pixels, from_corner_and_size


def around_points(points: Any) -> list[int]:
    """Returns the box around points.

    `points` has x and y in turn, in pixels, where pixel i spans i to i + 1.
    """
    numbers = np.array(points, float).ravel()
    if len(numbers) < 4 or len(numbers) % 2:
        raise ValueError(f"an outline is pairs of numbers, and this has {len(numbers)}")
    pairs = numbers.reshape(-1, 2)
    left, top, right, bottom = four_pixels([*pairs.min(axis=0), *pairs.max(axis=0)])
    return from_corner_and_size(left, top, right - left, bottom - top)


def around_turned(x: float, y: float, width: float, height: float, degrees: float) -> list[int]:
    """Returns the box around one that is given by corner and size, and turned about its centre."""
    if not math.isfinite(degrees):
        raise ValueError(f"the rotation is {degrees}")
    if min(width, height) < 0:
        raise ValueError("the box is inverted")
    cosine, sine = abs(math.cos(math.radians(degrees))), abs(math.sin(math.radians(degrees)))
    wide, high = width * cosine + height * sine, width * sine + height * cosine
    return from_corner_and_size(x + (width - wide) / 2, y + (height - high) / 2, wide, high)


def around_runs(counts: str | Sequence[int], height: int, width: int) -> list[int]:
    """Returns the box around a COCO mask.

    The mask is the lengths of runs down its columns, outside and inside it in turn.
    """
    runs = np.array(_unpacked(counts) if isinstance(counts, str) else counts, np.int64)
    if runs.ndim != 1 or (runs < 0).any() or runs.sum() != height * width:
        raise ValueError(f"its mask's runs do not fill {width}x{height} pixels")
    inside = (np.arange(len(runs)) % 2 == 1) & (runs > 0)
    if not inside.any():
        raise ValueError("its mask is empty")
    ends = runs.cumsum()[inside]
    (left, top), (right, bottom) = (np.divmod(at, height) for at in (ends - runs[inside], ends - 1))
    if (left < right).any():  # a run goes on in the next column
        return [int(left[0]), 0, int(right[-1]), height - 1]
    return [int(left[0]), int(top.min()), int(right[-1]), int(bottom.max())]


def _unpacked(text: str) -> list[int]:
    """Decodes COCO's compressed run lengths.

    Each character holds five bits of a signed number, and whether more follow. From the fourth on,
    a number is the difference from the run two before.
    """
    runs: list[int] = []
    number = shift = 0
    for character in text:
        bits = ord(character) - ord("0")
        number |= (bits & 0b11111) << shift
        shift += 5
        if not bits & 0b100000:
            if bits & 0b10000:
                number -= 1 << shift
            runs.append(number + runs[-2] if len(runs) > 2 else number)
            number = shift = 0
    return runs
