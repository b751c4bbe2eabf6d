"""A page for checking found boxes by eye."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any, Protocol

from crossground.errors import printable
from crossground.reporting.pages.rendering import render, thumbnail
from crossground.reporting.palette import colour

SKIPS_SHOWN = 100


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
    def summary(self) -> str: ...


def label_page(labelling: Labelling, folder: str) -> str:
    """Returns the HTML that shows a sample of the photos in `folder` with their boxes."""
    skipped = [printable(f"{name}: {cause}") for name, cause in labelling.skipped.items()]
    return render(
        "labels.html",
        generated=False,
        folder=printable(folder),
        model=labelling.model,
        summary=labelling.summary(),
        sampled=len(labelling.sample) < labelling.photos,
        legend=[(name, colour(number)) for number, name in enumerate(labelling.names)],
        photos=[_card(photo, labelling.names) for photo in labelling.sample],
        skipped=skipped[:SKIPS_SHOWN],
    )


def _card(photo: Photo, names: Sequence[str]) -> dict[str, Any]:
    boxes = [
        {"kind": number, "colour": colour(number), "box": box, "label": f"{name} {score:.2f}"}
        for number, (name, instances) in enumerate(zip(names, photo.instances, strict=True))
        for box, score in instances
    ]
    picture = thumbnail(str(photo.path), 420)
    return {"name": printable(photo.name), "size": photo.size, "picture": picture, "boxes": boxes}
