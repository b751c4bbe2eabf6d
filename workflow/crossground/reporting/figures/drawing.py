"""Draws labelled boxes on a picture."""

import textwrap
from collections import Counter
from collections.abc import Iterable, Sequence
from pathlib import Path

import numpy as np
from PIL import Image, ImageDraw, ImageFont

from crossground.data.pictures.images import load_image
from crossground.errors import InputError, printable
from crossground.reporting.figures.fonts import font_runs
from crossground.reporting.palette import colour
from crossground.store.guard import Output

SMALLEST_SIDE, NARROWEST = 480, 120  # smaller pictures are enlarged, so that labels fit
LEADING, MOST_LINES = 1.35, 3
Rectangle = tuple[float, float, float, float]
Labelled = Sequence[tuple[str, Iterable[int]]]


def with_boxes(
    image: Image.Image, boxes: Labelled, most_labels: int = 100, order: Sequence[str] = ()
) -> Image.Image:
    """Returns a copy of the picture with the boxes drawn on it.

    Boxes with one label share a colour, and the first `most_labels` of them show the label. The
    labels in `order` get the first colours.
    """
    scale = max(1, SMALLEST_SIDE / max(image.size), NARROWEST / min(image.size))
    image = image.resize((round(image.width * scale), round(image.height * scale)))
    pen = ImageDraw.Draw(image)
    unit = min(max(image.size) / SMALLEST_SIDE, min(image.size) / NARROWEST)
    colours = {
        label: colour(n)
        for n, label in enumerate(dict.fromkeys([*order, *(name for name, _ in boxes)]))
    }
    corners = [
        (x1 * scale, y1 * scale, (x2 + 1) * scale - 1, (y2 + 1) * scale - 1)
        for _, (x1, y1, x2, y2) in boxes
    ]
    for (label, _), box in zip(boxes, corners, strict=True):
        pen.rectangle(box, outline=colours[label], width=round(3 * unit))
    taken = list[Rectangle]()
    shown = Counter[str]()
    size = round(15 * unit)
    for (label, _), box in zip(boxes, corners, strict=True):
        shown[label] += 1
        if shown[label] <= most_labels:
            lines = _wrapped(" ".join(printable(label).split()), size, image.width)
            width = max(_width(line, size) for line in lines)
            height = LEADING * size * len(lines)
            taken.append(_free_place(box, width, height, image.size, taken))
            _write(pen, lines, size, taken[-1], colours[label])
    return image


def _width(line: str, size: int) -> float:
    return sum(
        ImageFont.truetype(font, size).getlength(piece) for piece, font in font_runs(f" {line} ")
    )


def _wrapped(label: str, size: int, room: int) -> list[str]:
    for letters in range(min(len(label), 100), 4, -1):
        lines = textwrap.wrap(label, letters, max_lines=MOST_LINES, placeholder="…")
        if all(_width(line, size) <= room for line in lines):
            return lines
    return [label[:4]]


def _free_place(
    box: Rectangle, width: float, height: float, size: tuple[int, int], taken: list[Rectangle]
) -> Rectangle:
    """Places a label in the picture, near its box's corner and clear of others if it can."""
    xs, ys = (
        np.clip(
            [
                start,
                *(other[axis + 2] for other in taken),
                *(other[axis] - side for other in taken),
            ],
            0,
            max(whole - side, 0),
        )
        for axis, start, side, whole in ((0, box[0], width, size[0]), (1, box[1], height, size[1]))
    )
    x, y = (grid.ravel() for grid in np.meshgrid(xs, ys))
    cost = np.hypot(x - box[0], y - box[1])
    for left, top, right, bottom in taken:
        cost += 1e6 * (
            (x < right - 1) & (left + 1 < x + width) & (y < bottom - 1) & (top + 1 < y + height)
        )
    best = cost.argmin()
    return x[best], y[best], x[best] + width, y[best] + height


def _write(
    pen: ImageDraw.ImageDraw, lines: list[str], size: int, place: Rectangle, ground: str
) -> None:
    pen.rectangle(place, ground)
    ink = "white" if ground in (colour(0), "#000000") else "black"
    for number, line in enumerate(lines):
        x, y = place[0], place[1] + size * (1 + LEADING * number)
        for piece, path in font_runs(f" {line} "):
            pen.text((x, y), piece, ink, font := ImageFont.truetype(path, size), "ls")
            x += font.getlength(piece)


def save_with_boxes(target: Output, image: Path, boxes: Labelled) -> None:
    drawn = with_boxes(load_image(image), boxes)
    drawn.info.clear()  # Pillow would write the photo's comment, colour profile or XMP
    try:
        with target.writing() as scratch:
            drawn.save(scratch)
    except InputError:
        raise
    except (ValueError, KeyError, OSError) as error:
        raise InputError(f"{target.path}: cannot be written ({error})") from None
