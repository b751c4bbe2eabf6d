"""A page for checking found boxes by eye."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any, Protocol, TypeVar

from crossground.errors import printable
from crossground.reporting.pages.rendering import render, thumbnail
from crossground.reporting.palette import colour

MOST_SHOWN, SKIPS_SHOWN = 300, 100


class Photo(Protocol):
    @property
    def name(self) -> str: ...
    @property
    def path(self) -> Path: ...
    @property
    def size(self) -> tuple[int, int]: ...
    @property
    def instances(self) -> Sequence[Sequence[tuple[tuple[int, ...], float]]]: ...


Seen = TypeVar("Seen", bound=Photo)


class LabelPage:
    """Counts every photo's boxes as they pass, and keeps an evenly spaced sample of the photos."""

    def __init__(self, names: Sequence[str], photos: int) -> None:
        self.names, self.photos, self.empty = names, photos, 0
        self.counts, self.shown = [0] * len(names), list[Photo]()

    def watch(self, photos: Iterable[Seen]) -> Iterator[Seen]:
        for number, photo in enumerate(photos):
            self.counts = [
                n + len(own) for n, own in zip(self.counts, photo.instances, strict=True)
            ]
            self.empty += not any(photo.instances)
            if not number % -(-self.photos // MOST_SHOWN):
                self.shown.append(photo)
            yield photo

    def summary(self) -> str:
        found = ", ".join(f"{n:,} {name}" for name, n in zip(self.names, self.counts, strict=True))
        return f"Photos: {self.photos:,}, of which {self.empty:,} got no box. Boxes: {found}."

    def html(self, folder: str, model: str, skipped: Mapping[str, str]) -> str:
        return render(
            "labels.html",
            generated=False,
            folder=printable(folder),
            model=model,
            summary=self.summary(),
            sampled=len(self.shown) < self.photos,
            legend=[(name, colour(number)) for number, name in enumerate(self.names)],
            photos=list(map(self._card, self.shown)),
            skipped=[printable(f"{name}: {cause}") for name, cause in skipped.items()][
                :SKIPS_SHOWN
            ],
        )

    def _card(self, photo: Photo) -> dict[str, Any]:
        boxes = [
            {"kind": number, "colour": colour(number), "box": box, "label": f"{name} {score:.2f}"}
            for number, (name, own) in enumerate(zip(self.names, photo.instances, strict=True))
            for box, score in own
        ]
        picture = thumbnail(str(photo.path), 420)
        return {
            "name": printable(photo.name),
            "size": photo.size,
            "picture": picture,
            "boxes": boxes,
        }
