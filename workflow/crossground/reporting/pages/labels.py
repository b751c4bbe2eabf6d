"""A page for checking found boxes by eye."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any, Protocol

from crossground.errors import printable
from crossground.reporting.pages.rendering import render, thumbnail

SKIPS_SHOWN = 100
# The fewer the photos, the more of their detail fits in a page that can still be mailed.
PIXELS_IN_ALL, LONGEST_SIDE = 70_000_000, 1200


class Photo(Protocol):
    """Holds what the page reads of a `Labelled` photo."""

    @property
    def name(self) -> str: ...
    @property
    def path(self) -> Path: ...
    @property
    def size(self) -> tuple[int, int]: ...
    @property
    def instances(self) -> Sequence[Sequence[tuple[tuple[int, ...], float]]]: ...


class Labelling(Protocol):
    """Holds what the page reads of the result of `Labeller.label`."""

    @property
    def model(self) -> str: ...
    @property
    def names(self) -> Sequence[str]: ...
    @property
    def photos(self) -> int: ...
    @property
    def sample(self) -> Sequence[Photo]: ...
    @property
    def skipped(self) -> Mapping[str, str]: ...
    @property
    def threshold(self) -> float: ...
    @property
    def finished(self) -> int: ...
    def summary(self) -> str: ...


def label_page(labelling: Labelling, folder: str) -> str:
    """Returns the HTML that shows a sample of the photos in `folder` with their boxes."""
    skipped = [printable(f"{name}: {cause}") for name, cause in labelling.skipped.items()]
    side = min(LONGEST_SIDE, round((PIXELS_IN_ALL / max(len(labelling.sample), 1)) ** 0.5))
    return render(
        "labels.html",
        generated=False,
        folder=printable(folder),
        model=labelling.model,
        threshold=labelling.threshold,
        finished=labelling.finished,
        summary=labelling.summary(),
        total=labelling.photos,
        names=labelling.names,
        photos=[_card(photo, labelling.names, side) for photo in labelling.sample],
        skipped=skipped[:SKIPS_SHOWN],
    )


def _card(photo: Photo, names: Sequence[str], side: int) -> dict[str, Any]:
    boxes = [
        {"colour": number, "box": list(map(int, box)), "label": name, "score": float(score)}
        for number, (name, instances) in enumerate(zip(names, photo.instances, strict=True))
        for box, score in instances
    ]
    picture = thumbnail(str(photo.path), side)
    return {"alt": printable(photo.name), "size": photo.size, "src": picture, "boxes": boxes}
