"""Builds the localization tables from a reader's scenes, and finds what is wrong with them."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import pandas as pd

from crossground.data.images import checked_size
from crossground.data.tables import SPLITS, LocalizationTables
from crossground.errors import Faults, InputError
from crossground.runtime.progress import progress

MAX_PHRASES = 64


@dataclass(slots=True)
class Phrase:
    start: int
    end: int
    boxes: list[list[int]] = field(default_factory=list)
    chain: str | None = None
    types: list[str] = field(default_factory=list)


@dataclass(slots=True)
class Caption:
    where: str  # file and row, for messages
    text: str
    phrases: list[Phrase]


@dataclass(slots=True)
class Scene:
    where: str
    id: str
    split: str
    path: Path
    size: tuple[int, int] | None  # as annotated; None takes the image's own
    captions: list[Caption]


def check_images(scenes: list[Scene], rescale: bool, faults: Faults) -> None:
    for scene in progress(scenes, "Checking images"):
        try:
            actual = checked_size(scene.path)
        except InputError as error:
            faults.add(scene.where, str(error))
            continue
        scene.size = scene.size or actual
        if actual != scene.size and not rescale:
            faults.add(
                scene.where,
                f"{scene.path} is {actual[0]}x{actual[1]}, but annotated as {scene.size[0]}x"
                f"{scene.size[1]}; set rescale_images: true if it is the same picture, resized",
            )


def build_tables(
    scenes: list[Scene], faults: Faults, unseen: Sequence[Scene] = ()
) -> LocalizationTables:
    """`unseen` holds the training images that are left out of the run."""
    _check_splits(scenes, faults)
    for scene in scenes:
        for caption in scene.captions:
            _check_caption(caption, scene.size, faults)
    faults.raise_any()
    images = [
        {"image_id": s.id, "split": s.split, "path": str(s.path)}
        | dict(zip(("width", "height"), s.size or (), strict=True))
        for s in scenes
    ]
    training = [*(scene for scene in scenes if scene.split == "train"), *unseen]
    edges = [_edges(caption, scene.size) for scene in training for caption in scene.captions]
    return LocalizationTables(
        pd.DataFrame(images),
        _sentence_table({scene.id: scene.captions for scene in scenes}),
        pd.DataFrame([row for scene in scenes for row in _phrase_rows(scene)]),
        _sentence_table({scene.id: scene.captions for scene in training}).assign(edges=edges),
    )


def _sentence_table(captions: dict[str, list[Caption]]) -> pd.DataFrame:
    rows = [
        (key, number, caption.text, [at for p in caption.phrases for at in (p.start, p.end)])
        for key, own in captions.items()
        for number, caption in enumerate(own)
    ]
    return pd.DataFrame(rows, columns=["image_id", "sentence", "text", "spans"])


def _edges(caption: Caption, size: tuple[int, int] | None) -> list[float]:
    edges = []
    for phrase in caption.phrases:
        if phrase.boxes and size:
            x1, y1, x2, y2 = zip(*phrase.boxes, strict=True)
            edges += [
                min(x1) / size[0],
                min(y1) / size[1],
                (max(x2) + 1) / size[0],
                (max(y2) + 1) / size[1],
            ]
        else:
            edges += [math.nan] * 4
    return edges


def _phrase_rows(scene: Scene) -> list[dict[str, Any]]:
    return [
        {
            "image_id": scene.id,
            "sentence": sentence,
            "phrase": number,
            "text": caption.text[phrase.start : phrase.end],
            "chain": phrase.chain,
            "types": phrase.types,
            "boxes": [edge for box in phrase.boxes for edge in box],
        }
        for sentence, caption in enumerate(scene.captions)
        for number, phrase in enumerate(caption.phrases)
    ]


def _check_splits(scenes: list[Scene], faults: Faults) -> None:
    first: dict[str | Path, Scene] = {}
    for scene in scenes:
        other = first.setdefault(scene.id, first.setdefault(scene.path, scene))
        if other is not scene:
            cause = "repeats" if other.split == scene.split else f"is also in {other.split}, at"
            faults.add(scene.where, f"image '{scene.id}' {cause} {other.where}")
    boxed = {s.split for s in scenes for c in s.captions if any(p.boxes for p in c.phrases)}
    for split in SPLITS:
        if split not in boxed:
            faults.add(faults.subject, f"the {split} split has no phrase with a box")


def _check_caption(caption: Caption, size: tuple[int, int] | None, faults: Faults) -> None:
    if len(caption.phrases) > MAX_PHRASES:
        faults.add(caption.where, f"{len(caption.phrases)} phrases; the limit is {MAX_PHRASES}")
    for phrase in caption.phrases:
        text = caption.text[phrase.start : phrase.end]
        if not 0 <= phrase.start < phrase.end <= len(caption.text) or not text.strip():
            faults.add(caption.where, f"characters {phrase.start} to {phrase.end} are no phrase")
        for x1, y1, x2, y2 in phrase.boxes:
            box = f"the box {[x1, y1, x2, y2]} of '{text}'"
            if x2 < x1 or y2 < y1:
                faults.add(caption.where, f"{box} is inverted")
            elif size and (min(x1, y1) < -1 or x2 > size[0] or y2 > size[1]):
                # One pixel over is how 1-based and exclusive corners look; it does no harm.
                faults.add(caption.where, f"{box} leaves the {size[0]}x{size[1]} image")
