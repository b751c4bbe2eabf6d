"""Tells what the numbers on a YOLO line are: a box, with or without keypoints, or an outline."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from crossground.data.annotations.shapes import around_points
from crossground.data.boxes import LARGEST_FRACTION, from_corner_and_size
from crossground.errors import InputError

Numbers = Sequence[float]  # those after the class
MOST_POINTS_INSIDE = 0.8


class LineForm(NamedTuple):
    """What a data set's lines hold. A confidence or a track's number may follow any of it.

    Attributes:
        keypoint_numbers: How many numbers of keypoints follow each box.
        tracked: Whether every line ends in a confidence and a track's number.
    """

    keypoint_numbers: int = 0
    tracked: bool = False

    def corners(self, numbers: Numbers, size: tuple[int, int]) -> list[int]:
        """Returns a line's box in pixels, or raises ValueError if its numbers give none."""
        shape = self._shape(numbers)
        if not all(abs(number) <= LARGEST_FRACTION for number in shape):
            raise ValueError("the numbers are not fractions of the picture")
        points = np.reshape(shape, (-1, 2)) * size
        if len(points) > 2:
            return around_points(points)
        centre, sides = points
        return from_corner_and_size(*(centre - sides / 2).tolist(), *sides.tolist())

    def _shape(self, numbers: Numbers) -> Numbers:
        if len(numbers) < 4:
            raise ValueError(f"it has {len(numbers)} numbers after the class")
        if self.keypoint_numbers and len(numbers) > 4:
            if len(numbers) - 4 - self.keypoint_numbers not in (0, 1, 2):
                raise ValueError(
                    f"it has {len(numbers)} numbers after the class, but a box and the keypoints "
                    f"of kpt_shape are {4 + self.keypoint_numbers}"
                )
            return numbers[:4]
        if self.tracked:
            return numbers[:-2]
        if len(numbers) % 2 == 0:
            return numbers
        if not (0 <= numbers[-1] <= 1 or (numbers[-1] > 0 and numbers[-1].is_integer())):
            raise ValueError(
                f"its last number, {numbers[-1]:g}, is neither a confidence nor a track id; if it "
                "is an angle, "
                "export turned boxes by their four corners"
            )
        return numbers[:-1]


def infer_form(lines: Sequence[Numbers], subject: str, outlines: bool = False) -> LineForm:
    """Infers what lines hold where there is no `kpt_shape`. `outlines` rules out keypoints."""
    long = [numbers for numbers in lines if len(numbers) > 5]
    lengths = {len(numbers) for numbers in long}
    if len(lengths) == 1 and not outlines:
        table = np.array(long)
        # Label Studio writes keypoints with their visibility, and no YAML file.
        if table.shape[1] % 3 == 1 and np.isin(table[:, 6::3], (0, 1, 2)).all():
            return LineForm(keypoint_numbers=table.shape[1] - 4)
    last = [numbers[-1] for numbers in long]
    is_even = len(long) == len(lines) and all(length % 2 == 0 for length in lengths)
    if is_even and max(last, default=0) >= 2 and all(map(float.is_integer, last)):
        return LineForm(tracked=True)
    if len(lengths) == 1 and not outlines and _may_be_keypoints(np.array(long)):
        raise InputError(
            f"{subject}: its lines could be outlines, or boxes with keypoints. In data.yaml, give "
            "`kpt_shape: [points, numbers for each]`, or `task: segment` for outlines."
        )
    return LineForm()


def _may_be_keypoints(table: np.ndarray) -> bool:
    """Tells whether a line could be a box with keypoints.

    Keypoints lie in the box that the first four numbers give. The points of a small outline do too,
    but then so does its second point, which would be the box's size.
    """
    if table.shape[1] in (8, 9):
        first, second, third, fourth = table[:, :8].reshape(-1, 4, 2).transpose(1, 0, 2)
        if np.allclose(first + third, second + fourth, atol=0.01):  # the corners of turned boxes
            return False
    centres, sides = table[:, None, :2], table[:, None, 2:4]
    if (np.abs(sides - centres) <= sides / 2).all(axis=2).mean() > 0.5:
        return False
    for step in (2, 3):
        count, left_over = divmod(table.shape[1] - 4, step)
        points = table[:, 4 : 4 + count * step].reshape(len(table), count, step)[..., :2]
        inside = (np.abs(points - centres) <= sides / 2).all(axis=2) | (points == 0).all(axis=2)
        if count and left_over < 2 and inside.mean() >= MOST_POINTS_INSIDE:
            return True
    return False
