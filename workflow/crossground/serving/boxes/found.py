"""What is found in pictures."""

from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple

Box = tuple[int, ...]


class Instance(NamedTuple):
    """Holds one found thing.

    Attributes:
        box: (x1, y1, x2, y2), 0-based and inclusive, in the upright picture's pixels.
        score: From 0 to 1. A half is the detector's usual cut-off.
    """

    box: Box
    score: float


class Labelled(NamedTuple):
    """Holds one photo's boxes.

    Attributes:
        name: The photo's path from its folder.
        size: Its upright width and height.
        instances: A list for each name that was asked for, best first.
    """

    name: str
    path: Path
    size: tuple[int, int]
    instances: list[list[Instance]]


@dataclass
class Grounding:
    """Places one phrase of a caption in a picture.

    A box is (x1, y1, x2, y2), 0-based and inclusive, in the upright image's pixels.

    Attributes:
        start, end: The phrase is these characters of the caption without its brackets.
        box: Around all that the phrase names. An absent phrase has its least bad one.
        score: It compares one phrase's boxes, and is no probability.
        present: False if the picture does not seem to show it.
        confidence: The chance that it does; None if the model cannot tell.
        instances: A box for each thing that a plural names; else `box`; and none if it is absent.
        proven: False if the search for the caption's best matching was cut short.
    """

    phrase: str
    start: int
    end: int
    box: Box
    score: float
    present: bool = True
    confidence: float | None = None
    instances: list[Box] = field(default_factory=list)
    proven: bool = True
