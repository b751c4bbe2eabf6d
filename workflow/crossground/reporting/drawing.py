"""Draws labelled boxes on a picture."""

from collections.abc import Iterable, Sequence
from pathlib import Path

from PIL import Image, ImageDraw, ImageFont

from crossground.data.images import load_image
from crossground.errors import InputError
from crossground.reporting.palette import colour
from crossground.store.atomic import atomic

SMALLEST_SIDE = 480  # smaller pictures are enlarged, so that labels fit
Labelled = Sequence[tuple[str, Iterable[int]]]


def with_boxes(image: Image.Image, boxes: Labelled) -> Image.Image:
    scale = max(1, SMALLEST_SIDE / max(image.size))
    image = image.resize((round(image.width * scale), round(image.height * scale)))
    pen, unit = ImageDraw.Draw(image), max(image.size) / SMALLEST_SIDE
    font = ImageFont.load_default(round(17 * unit))
    corners = [
        (x1 * scale, y1 * scale, (x2 + 1) * scale - 1, (y2 + 1) * scale - 1)
        for _, (x1, y1, x2, y2) in boxes
    ]
    for number, box in enumerate(corners):
        pen.rectangle(box, outline=colour(number), width=round(3 * unit))
    taken: list[Sequence[float]] = []
    for number, ((label, _), box) in enumerate(zip(boxes, corners, strict=True)):
        label = f" {' '.join(label.split())} "
        width, height = pen.textlength(label, font), 21 * unit
        x, y = max(0, min(box[0], image.width - width)), min(box[1], image.height - height)
        while any(x < t[2] and t[0] < x + width and abs(y - t[1]) < height - 1 for t in taken):
            y += height
        taken.append((x, y, x + width, y + height))
        pen.rectangle(tuple(taken[-1]), colour(number))
        pen.text(
            (x, y), label, "white" if colour(number) in (colour(0), "#000000") else "black", font
        )
    return image


def save_with_boxes(target: Path, image: Path, boxes: Labelled) -> None:
    try:
        with atomic(target) as scratch:
            with_boxes(load_image(image), boxes).save(scratch)
    except (ValueError, KeyError, OSError) as error:
        raise InputError(f"{target}: cannot be written ({error})") from None
