"""Settles the split of pictures with boxes."""

from collections.abc import Collection, Mapping, Sequence

import numpy as np

from crossground.data.pictures.picture_files import picture_digest
from crossground.data.scenes import Scene
from crossground.data.splitting.copies import picture_copies
from crossground.data.splitting.groups import groups_of, merged
from crossground.data.splitting.splitter import draw_split, seen_before
from crossground.data.splitting.summary import SplitSummary
from crossground.errors import Faults

HELD_OUT = 0.2
DRAWN = "a random draw that training leaves out"


def split_scenes(
    scenes: Sequence[Scene],
    origins: Mapping[str, str],
    faults: Faults,
    *,
    draw: Collection[str] = (),
    never_drawn: Collection[str] = (),
    groups: Mapping[str, str] | None = None,
    published: bool = False,
) -> tuple[list[Scene], SplitSummary]:
    """Returns the scenes to use, without those that an earlier split has seen, and a summary.

    Args:
        scenes: Pictures that can be read, each with the split that the data gives, or `train`.
        origins: Where each given split came from, such as "the folder valid/".
        draw: Those of `test` and `val` to draw from the training pictures, if no scene has them.
        never_drawn: The ids of scenes that must stay in training. Their copies stay too.
        groups: The user's group of each scene that has one, by its id.
        published: Keep every scene, and only count the copies.
    """
    named = groups_of((groups or {}).get(scene.id) for scene in scenes)
    together = merged(picture_copies([scene.path for scene in scenes]), named)
    origins = dict(origins)
    for split in ("test", "val"):
        if split in draw and not any(scene.split == split for scene in scenes):
            _hold_out(scenes, together, split, set(never_drawn))
            origins[split] = DRAWN
    splits = [scene.split for scene in scenes]
    copied = seen_before(together.tolist(), splits)
    summary = SplitSummary.of([scene.id for scene in scenes], splits, copied, origins, published)
    summary.check(faults)
    kept = [scene for scene, seen in zip(scenes, copied, strict=True) if published or not seen]
    return kept, summary


def _hold_out(scenes: Sequence[Scene], groups: np.ndarray, split: str, staying: set[str]) -> None:
    """Draws a split in the order of the files' digests, so that new pictures move few old ones."""
    members = list(zip(scenes, groups.tolist(), strict=True))
    fixed = {group for scene, group in members if scene.split != "train" or scene.id in staying}
    with_boxes = {group for scene, group in members if scene.captions}
    for boxed in (True, False):
        chosen = [
            (picture_digest(scene.path), scene, group)
            for scene, group in members
            if group not in fixed and (group in with_boxes) == boxed
        ]
        chosen.sort(key=lambda member: member[0])
        together = groups_of(group for _, _, group in chosen)
        order = np.unique(together).tolist()
        drawn = draw_split(
            together,
            [boxed] * len(chosen),
            order[::-1] if split == "test" else order,
            {split: HELD_OUT},
            least_held=int(boxed),
        )
        for (_, scene, _), name in zip(chosen, drawn, strict=True):
            scene.split = name
