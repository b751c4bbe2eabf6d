"""Draws simple things inside given boxes."""

from collections.abc import Iterable

import numpy as np
from PIL import Image, ImageDraw

WIDTH, HEIGHT = 160, 120
COLOURS = {
    "red": (215, 45, 40),
    "blue": (40, 90, 215),
    "yellow": (240, 210, 40),
    "purple": (140, 60, 175),
    "orange": (245, 135, 25),
    "white": (250, 250, 250),
}
GROUNDS = {"grass": (130, 185, 115), "sand": (220, 200, 160), "road": (140, 140, 148)}
SKY, DARK, SKIN, FUR = (195, 222, 240), (40, 35, 35), (200, 145, 105), (115, 75, 40)

Box = tuple[int, int, int, int]
Colour = tuple[int, int, int]
# Strokes as a shape, its points in tenths of the box, and a colour (None for the thing's own).
SHAPES: dict[str, list[tuple[str, tuple[float, ...], Colour | None]]] = {
    "ball": [("ellipse", (0, 0, 10, 10), None)],
    "kite": [("polygon", (5, 0, 10, 4, 5, 10, 0, 4), None)],
    "hat": [("rectangle", (2, 0, 8, 10), None), ("rectangle", (0, 7, 10, 10), None)],
    "shirt": [("rectangle", (0, 0, 10, 4), None), ("rectangle", (1.5, 0, 8.5, 10), None)],
    "house": [
        ("rectangle", (1, 4, 9, 10), None),
        ("polygon", (5, 0, 10, 4, 0, 4), FUR),
        ("rectangle", (4, 7, 6, 10), DARK),
    ],
    "tree": [("rectangle", (4, 6, 6, 10), FUR), ("polygon", (5, 0, 10, 7, 0, 7), (25, 100, 45))],
    "car": [
        ("rectangle", (0, 4, 10, 8), None),
        ("rectangle", (2, 0, 7, 4), None),
        ("ellipse", (1, 6, 4, 10), DARK),
        ("ellipse", (6, 6, 9, 10), DARK),
    ],
    "dog": [
        ("rectangle", (0, 3, 8, 7), FUR),
        ("ellipse", (6, 0, 10, 5), FUR),
        ("rectangle", (0.5, 7, 2, 10), FUR),
        ("rectangle", (6, 7, 7.5, 10), FUR),
    ],
    "man": [
        ("ellipse", (2, 1, 8, 4), SKIN),
        ("rectangle", (2, 7, 4.5, 10), DARK),
        ("rectangle", (5.5, 7, 8, 10), DARK),
    ],
    "woman": [
        ("rectangle", (1, 1.5, 9, 4), FUR),
        ("ellipse", (2, 1, 8, 4), SKIN),
        ("polygon", (2, 7, 8, 7, 10, 10, 0, 10), (200, 70, 140)),
    ],
}


class Canvas:
    def __init__(self, ground: str, horizon: int) -> None:
        self.image = Image.new("RGB", (WIDTH, HEIGHT), SKY)
        self.pen = ImageDraw.Draw(self.image)
        self.pen.rectangle((0, horizon, WIDTH, HEIGHT), GROUNDS[ground])

    def draw(self, thing: str, box: Box, colour: str) -> None:
        for shape, tenths, fixed in SHAPES[thing]:
            points = box[:2] + np.reshape(tenths, (-1, 2)) / 10 * np.subtract(box[2:], box[:2])
            getattr(self.pen, shape)(points.ravel().tolist(), fixed or COLOURS[colour], DARK)


def pick(rng: np.random.Generator, options: Iterable[str]) -> str:
    return str(rng.choice(list(options)))
