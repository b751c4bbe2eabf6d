"""Builds the localization tables from a reader's scenes, and finds what is wrong with them."""

from __future__ import annotations

import math
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING, Any

from crossground.data.pictures.image_checks import size_or_fault
from crossground.data.pictures.images import MAX_PIXELS
from crossground.data.splitting.summary import SplitSummary
from crossground.data.tables import SPLITS, LocalizationTables
from crossground.errors import Faults, counted
from crossground.runtime.progress import progress

if TYPE_CHECKING:
    import pandas as pd

MAX_PHRASES = 64
OVERHANG = 0.05  # of a picture's side; a box that is further out must lie mostly inside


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


def check_images(scenes: list[Scene], rescale: bool, faults: Faults) -> list[Scene]:
    """Returns the scenes whose pictures and boxes can be used. Each gets its size."""
    usable = []
    for scene in progress(_without_repeats(scenes, faults), "Checking images"):
        if (actual := size_or_fault(scene.where, scene.path, faults)) is None:
            continue
        scene.size = scene.size or actual
        if min(scene.size) < 1 or max(scene.size) > MAX_PIXELS:
            faults.bad_row(scene.where, f"its size is given as {_shown(scene.size)}")
        elif actual == scene.size or rescale:
            usable.append(scene)
        else:
            cause = f"{scene.path} is {_shown(actual)}, but annotated as {_shown(scene.size)}"
            remedy = "Set rescale_images: true if they are the same pictures, resized."
            if actual == scene.size[::-1]:
                remedy = "Give boxes in the upright picture, as its EXIF tag turns it."
            faults.bad_row(scene.where, cause, remedy)
    return [scene for scene in usable if _is_sound(scene, faults)]


def build_tables(
    scenes: list[Scene],
    faults: Faults,
    unseen: Sequence[Scene] = (),
    *,
    splits: SplitSummary | None = None,
    needed: Collection[str] = SPLITS,
) -> LocalizationTables:
    """Returns the tables, or raises an error with every fault that has been found.

    Args:
        unseen: The training images that are left out of the run.
        needed: The splits that must have a box.
    """
    import pandas as pd

    scenes = [scene for scene in _without_repeats(scenes, faults) if _is_sound(scene, faults)]
    faults.raise_any()
    boxed = {s.split for s in scenes for c in s.captions if any(p.boxes for p in c.phrases)}
    for split in SPLITS:
        if split in needed and split not in boxed:
            faults.add(faults.subject, f"the {split} split has no phrase with a box")
    faults.raise_any()
    _clip_boxes(scenes, faults)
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
        faults,
        splits,
    )


def _sentence_table(captions: dict[str, list[Caption]]) -> pd.DataFrame:
    import pandas as pd

    rows = [
        (key, number, caption.text, [at for p in caption.phrases for at in (p.start, p.end)])
        for key, of_scene in captions.items()
        for number, caption in enumerate(of_scene)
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


def _without_repeats(scenes: list[Scene], faults: Faults) -> list[Scene]:
    first: dict[str | Path, Scene] = {}
    kept = []
    for scene in scenes:
        if other := first.get(scene.id) or first.get(scene.path):
            cause = "repeats" if other.split == scene.split else f"is also in {other.split}, at"
            remedy = "List each picture once, with all its sentences."
            faults.bad_row(scene.where, f"image '{scene.id}' {cause} {other.where}", remedy)
        else:
            first[scene.id] = first[scene.path] = scene
            kept.append(scene)
    return kept


def _is_sound(scene: Scene, faults: Faults) -> bool:
    """Tells whether a scene can be used, and reports its fault if not.

    A picture is used with all its boxes or not at all, so its first fault is enough.
    """
    for caption in scene.captions:
        for cause, remedy in _caption_faults(caption, scene.size):
            faults.bad_row(caption.where, cause, remedy)
            return False
    return True


def _caption_faults(caption: Caption, size: tuple[int, int] | None) -> Iterator[tuple[str, str]]:
    if len(caption.phrases) > MAX_PHRASES:
        cause = f"{len(caption.phrases)} phrases; the limit is {MAX_PHRASES}"
        yield cause, "Divide a long text into sentences."
    for phrase in caption.phrases:
        text = caption.text[phrase.start : phrase.end]
        if not 0 <= phrase.start < phrase.end <= len(caption.text) or not text.strip():
            cause = f"characters {phrase.start} to {phrase.end} are no phrase"
            yield cause, "Count a phrase's place in characters of its sentence, from 0."
        for box in phrase.boxes:
            if box[2] < box[0] or box[3] < box[1]:
                remedy = "Give a box's left, top, right and bottom, and not its size."
                yield f"the box {box} of '{text}' is inverted", remedy
            elif size and _overhangs(box, size) and not _can_be_clipped(box, size):
                remedy = "Give boxes in the pixels of the picture as it is saved."
                yield f"the box {box} of '{text}' leaves the {_shown(size)} image", remedy


def _overhangs(box: list[int], size: tuple[int, int]) -> bool:
    # One pixel over is how 1-based and exclusive corners look; it does no harm.
    return min(box[:2]) < -1 or box[2] > size[0] or box[3] > size[1]


def _can_be_clipped(box: list[int], size: tuple[int, int]) -> bool:
    for low, high, side in zip(box[:2], box[2:], size, strict=True):
        inside = min(high, side - 1) - max(low, 0) + 1
        outside = high - low + 1 - inside
        if inside < 1 or outside > max(inside, OVERHANG * side):
            return False
    return True


def _clip_boxes(scenes: list[Scene], faults: Faults) -> None:
    places = []
    for scene in scenes:
        for caption in scene.captions:
            for box in (box for phrase in caption.phrases for box in phrase.boxes):
                if scene.size and _overhangs(box, scene.size):
                    places.append(caption.where)
                    sides = zip(box, scene.size * 2, strict=True)
                    box[:] = [min(max(edge, 0), side - 1) for edge, side in sides]
    if places:
        count = counted(len(places), "box", "boxes")
        faults.notice(f"Clipped {count} to the picture's edge. The first is at {places[0]}.")


def _shown(size: tuple[int, int]) -> str:
    return f"{size[0]}x{size[1]}"
