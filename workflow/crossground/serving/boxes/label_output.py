"""The files that `label` writes: the boxes, the page that shows them, and the review's folder."""

from contextlib import AbstractContextManager
from dataclasses import dataclass, field
from functools import cached_property
from math import ceil
from pathlib import Path

from crossground.data.pictures.picture_files import picture_exists
from crossground.errors import InputError
from crossground.serving.boxes.corrections import Corrections, ReviewPhoto
from crossground.serving.boxes.found import Instance, Labelled
from crossground.serving.boxes.label_names import listable_photos
from crossground.serving.boxes.proposals import CORRECTIONS, PROPOSALS, Proposals, review_folder
from crossground.specs.settings import unknown
from crossground.store.decisions import DecisionLog
from crossground.store.guard import Output
from crossground.store.locks import LOCK, turn

FORMATS = ("coco", "yolo", "voc")
MOST_SAMPLED = 300
REMEDY = "move it away, or choose another --out"
NOTHING_FOUND = (
    "If a threshold of 0.3 finds nothing, the model does not know these things. Then draw the "
    "boxes of about five photos in the review, mark them as done, and train."
)


@dataclass
class Labelling:
    """Sums up the labelling of a folder.

    Attributes:
        model: The model's name, without the folders that it lies in.
        photos: How many photos were labelled.
        empty: How many of those got no box.
        counts: The number of boxes for each name, in the order of the names.
        sample: At most 300 evenly spaced photos, with their boxes.
        skipped: The cause for each file that was left out, by its path from the folder.
        threshold: The least score of a box that was kept.
        finished: How many photos a person has marked as done.
        training: A sentence on what was learned from those, if anything was tried.
        page: The HTML page that shows the sample.
    """

    model: str
    photos: int
    counts: dict[str, int]
    skipped: dict[str, str]
    empty: int = 0
    sample: list[Labelled] = field(default_factory=list)
    threshold: float = 0.5
    finished: int = 0
    training: str = ""
    page: Path = Path()

    @property
    def names(self) -> list[str]:
        """The names that were boxed."""
        return list(self.counts)

    def summary(self) -> str:
        """Returns the counts, and what was learned, in sentences."""
        found = ", ".join(f"{count:,} {name}" for name, count in self.counts.items())
        counts = f"Photos: {self.photos:,}, of which {self.empty:,} got no box. Boxes: {found}."
        finished = f"Finished: {self.finished:,}." if self.finished else ""
        advice = NOTHING_FOUND if self.empty == self.photos and not self.finished else ""
        return " ".join(filter(None, [counts, finished, self.training, advice]))


class LabelOutput:
    """The place of one set of boxes. It is refused at once if they may not be written there.

    Args:
        folder: The photos.
        out: A JSON file for `coco`, and a folder for `yolo` and `voc`.
    """

    def __init__(self, folder: Path, out: Path, format: str) -> None:
        if format not in FORMATS:
            raise InputError(unknown("format", format, FORMATS))
        if out.name in ("", ".."):
            raise InputError(f"{out}: give --out a name of its own")
        if out.suffix.lower() in (".html", ".review"):
            raise InputError(f"{out}: that ending is for the page or the review; choose another")
        if out.exists() and out.is_dir() == (format == "coco"):
            raise InputError(f"{out}: --out is a file for coco, and a folder for yolo and voc")
        if format == "yolo" and out.resolve().is_relative_to(folder.resolve()):
            raise InputError(f"{out}: it gets copies of the photos, so put it outside {folder}")
        try:
            out.parent.mkdir(parents=True, exist_ok=True)
        except OSError as error:
            raise InputError(f"{out.parent}: cannot be made a folder ({error.strerror})") from None
        self.format, self.review = format, review_folder(out)
        page = f"{out.stem}.html" if out.suffix == ".json" else f"{out.name}.page.html"
        self._boxes, self._page = Output(out, REMEDY), Output(out.parent / page, REMEDY)
        self._proposals = Output(self.review / PROPOSALS, REMEDY)
        if self.review.exists() and not self.review.is_dir():
            raise InputError(
                f"{self.review}: has the name that the review's folder needs; {REMEDY}"
            )
        for output in (self._boxes, self._page, self._proposals):
            output.check()

    @cached_property
    def _log(self) -> DecisionLog:
        return DecisionLog(self.review / CORRECTIONS)

    def corrections(self, proposals: Proposals) -> Corrections:
        """Returns what a person has decided so far about these photos."""
        return Corrections(proposals, self._log.current(), self.review)

    def keep(self, proposals: Proposals) -> None:
        """Keeps the proposals for a review."""
        with self._proposals.writing() as scratch:
            proposals.save(scratch)

    def write(self, proposals: Proposals, corrections: Corrections) -> Labelling:
        """Writes the boxes as they stand, and their page."""
        from crossground.reporting.pages.labels import label_page
        from crossground.serving.boxes.box_files import WRITERS

        names, skipped = corrections.names, dict(proposals.skipped)
        photos = {photo.name: corrections.photo(photo) for photo in proposals.photos}
        for name in [name for name, photo in photos.items() if not picture_exists(photo.path)]:
            skipped[name] = "it is no longer there"
            del photos[name]
        if self.format != "coco":
            photos = listable_photos(proposals.folder, photos, skipped)
        if not photos:
            raise InputError(f"{proposals.folder}: none of the photos is there any more")
        labelled = [_labelled(photo, names) for photo in photos.values()]
        labelling = Labelling(
            proposals.model,
            len(labelled),
            {name: sum(len(p.instances[n]) for p in labelled) for n, name in enumerate(names)},
            skipped,
            empty=sum(not any(photo.instances) for photo in labelled),
            sample=labelled[:: ceil(len(labelled) / MOST_SAMPLED)],
            threshold=proposals.threshold,
            finished=sum(photo.done for photo in labelled),
            training=proposals.training,
            page=self._page.path,
        )
        with self._boxes.writing() as scratch:
            WRITERS[self.format](scratch, labelled, names, labelling.model)
        with self._page.writing() as scratch:
            scratch.write_text(label_page(labelling, str(proposals.folder)), encoding="utf-8")
        return labelling


def writers_turn(out: Path) -> AbstractContextManager[None]:
    """Keeps the other writers of an output and of its review's proposals waiting."""
    review_folder(out).mkdir(exist_ok=True)
    return turn(review_folder(out) / LOCK, f"Waiting for another writer of {out}.")


def _labelled(photo: ReviewPhoto, names: list[str]) -> Labelled:
    by_name: dict[str, list[Instance]] = {name: [] for name in names}
    for name, box, score in photo.boxes:
        by_name[name].append(Instance(box, 1.0 if score is None else score))
    return Labelled(photo.name, photo.path, photo.size, list(by_name.values()), photo.done)
