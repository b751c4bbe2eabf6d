"""The classifier that is served, and the search jobs that rest on it. It imports only NumPy."""

from collections.abc import Sequence
from dataclasses import dataclass, fields
from functools import cached_property
from pathlib import Path
from typing import Any, Self

import numpy as np

from crossground.data.class_names import NameFinder
from crossground.numerics.lengths import unit
from crossground.store.arrays import Arrays, prefixed, read_arrays, under, write_arrays

# benchmarks/classify.py measures what follows from these, on photos that did not set them.
ZERO_SHOT_SCALE = 90.0  # from cosines to logits; about what dual encoders are trained with
SOFTENING, DETAIL = 0.4, 0.5  # of the class chances and of the rest, between two photos
MENTION_BONUS = 0.02  # in the units of `Cosine`: more than lies between look-alikes
BLOCK_CELLS = 4_000_000


@dataclass(frozen=True, eq=False)
class ClassModel:
    """Gives each picture's chance of being of each class.

    logits = [x, 1] @ weights + whitened(x) @ prototypes, for a unit vector x with d features.

    Attributes:
        names: The C classes, as the user spelled them.
        weights: (d + 1) x C, with the intercept last.
        mean, axes, shrinkage: d, d x r and r. `whitened` takes that share off along each axis.
        prototypes: d x C: the classes' whitened means, times the scale of their cosine.
        centres: d x C. A picture that is far from all of these is of none of the classes.
        boundary: The cosine with the nearest centre at which that is as likely as not, and the
            change in it that is worth one in log-odds.
        middle: A second model, whose logits are added. Each row then has d further columns for it,
            which hold the picture's `middle_vectors`.
    """

    names: Sequence[str]
    weights: np.ndarray
    mean: np.ndarray
    axes: np.ndarray
    shrinkage: np.ndarray
    prototypes: np.ndarray
    centres: np.ndarray
    boundary: np.ndarray
    middle: "ClassModel | None" = None

    @classmethod
    def zero_shot(
        cls, names: Sequence[str], worded: np.ndarray, boundary: Sequence[float] = (-1.0, 0.01)
    ) -> Self:
        """Classifies by the names alone. `worded` has their vectors: C x wordings x d."""
        centres = name_directions(worded).T
        width, count = centres.shape
        weights = np.vstack([ZERO_SHOT_SCALE * centres, np.zeros(count)])
        unwhitened = np.zeros(width), np.zeros((width, 0)), np.zeros(0)
        return cls(names, weights, *unwhitened, 0 * centres, centres, np.array(boundary))

    def whitened(self, vectors: np.ndarray) -> np.ndarray:
        """Unit rows, in which what varies within a class counts for less."""
        centred = _unit(vectors) - self.mean
        return _unit(centred - (centred @ self.axes * self.shrinkage) @ self.axes.T)

    def logits(self, vectors: np.ndarray) -> np.ndarray:
        pooled = self._pooled(vectors)
        linear = _unit(pooled) @ self.weights[:-1] + self.weights[-1]
        logits = linear + self.whitened(pooled) @ self.prototypes
        if self.middle:
            return logits + self.middle.logits(vectors[:, len(self.mean) :])
        return logits

    def chances(self, vectors: np.ndarray) -> np.ndarray:
        """From n x d to n x C, if each picture is of one of the classes."""
        logits = self.logits(vectors)
        odds = np.exp(logits - logits.max(axis=1, keepdims=True))
        return odds / odds.sum(axis=1, keepdims=True)

    def none_chance(self, vectors: np.ndarray) -> np.ndarray:
        """Each picture's chance of being of none of the classes."""
        return 1 / (1 + np.exp((self.nearest(vectors) - self.boundary[0]) / self.boundary[1]))

    def nearest(self, vectors: np.ndarray) -> np.ndarray:
        """Each picture's cosine with the nearest of the `centres`."""
        return (_unit(self._pooled(vectors)) @ self.centres).max(axis=1)

    def membership(self, vectors: np.ndarray) -> np.ndarray:
        """As `chances`, for pictures that may be of no class. Those are the served confidences."""
        return self.chances(vectors) * (1 - self.none_chance(vectors))[:, None]

    def embed(self, vectors: np.ndarray) -> np.ndarray:
        """Unit rows whose dot product ranks pictures for a picture: by class, and then by looks."""
        classes = _unit(self.chances(vectors) ** SOFTENING)
        return np.hstack([classes, DETAIL**0.5 * self.whitened(vectors)]) / (1 + DETAIL) ** 0.5

    def arrays(self) -> Arrays:
        arrays = {field.name: getattr(self, field.name) for field in fields(self)[1:-1]}
        return arrays | (prefixed("middle", self.middle.arrays()) if self.middle else {})

    @classmethod
    def from_arrays(cls, names: Sequence[str], arrays: Arrays) -> "ClassModel":
        middle = under("middle", arrays)
        held = {field.name: arrays[field.name] for field in fields(cls)[1:-1]}
        return cls(names, **held, middle=cls.from_arrays(names, middle) if middle else None)

    def blocks(self, vectors: np.ndarray) -> list[np.ndarray]:
        """Parts of many rows, for which what is computed on the way stays small."""
        step = max(1, BLOCK_CELLS // sum(self.weights.shape))
        return [vectors[start : start + step] for start in range(0, max(len(vectors), 1), step)]

    @cached_property
    def finder(self) -> NameFinder:
        return NameFinder(self.names)

    def _pooled(self, vectors: np.ndarray) -> np.ndarray:
        return vectors[:, : len(self.mean)] if self.middle else vectors


@dataclass(frozen=True)
class ClassJobs:
    """The model that validation chose for each job. None leaves one to the zero-shot cosine.

    Attributes:
        classifier: From a picture to its class.
        by_name: From a class's name to its pictures.
        by_photo: From a picture to others of its class.
        tuned: Weights of the image tower that `classifier` needs in place of the pretrained ones.
            The other two always take the pretrained vectors, which an index holds.
    """

    classifier: ClassModel
    by_name: ClassModel | None
    by_photo: ClassModel | None
    tuned: Arrays

    def save(self, path: str | Path, **notes: Any) -> None:
        arrays = prefixed("tuned", self.tuned)
        for job in ("classifier", "by_name", "by_photo"):
            if model := getattr(self, job):
                arrays |= prefixed(job, model.arrays())
        write_arrays(path, arrays, names=list(self.classifier.names), **notes)

    @classmethod
    def load(cls, path: str | Path) -> Self:
        arrays, notes = read_arrays(path)
        by_name, by_photo = (
            ClassModel.from_arrays(notes["names"], held) if (held := under(job, arrays)) else None
            for job in ("by_name", "by_photo")
        )
        classifier = ClassModel.from_arrays(notes["names"], under("classifier", arrays))
        return cls(classifier, by_name, by_photo, under("tuned", arrays))


class ClassSearch:
    """Answers the queries that are about a class, for one gallery of n x d picture vectors."""

    def __init__(self, model: ClassModel, pictures: np.ndarray) -> None:
        self.model, self.pictures = model, pictures

    def named(self, text: str) -> np.ndarray | None:
        """Each picture's chance of being of the class that the text names, if it names one."""
        return self._chances(self.model.finder.named(text))

    def bonus(self, text: str) -> np.ndarray | float:
        """What a short text that mentions a class adds to each picture's zero-shot similarity."""
        chances = self._chances(self.model.finder.mentioned(text))
        return 0.0 if chances is None else MENTION_BONUS * chances

    def shared(self, picture: np.ndarray) -> np.ndarray | None:
        """Each picture's chance of sharing the class of a 1 x d one; None if that has no class."""
        if self.model.none_chance(picture)[0] > 0.5:
            return None
        return self._known @ self.model.chances(picture)[0]

    def _chances(self, columns: list[int]) -> np.ndarray | None:
        if not columns:
            return None
        return self._known[:, columns].sum(axis=1)

    @cached_property
    def _known(self) -> np.ndarray:
        return np.vstack(list(map(self.model.membership, self.model.blocks(self.pictures))))


def name_directions(worded: np.ndarray) -> np.ndarray:
    """From C x wordings x d vectors to one unit vector for each class."""
    return unit(unit(worded.reshape(-1, worded.shape[2])).reshape(worded.shape).mean(axis=1))


def _unit(rows: np.ndarray) -> np.ndarray:
    """As `unit`, in operations that an ONNX export can follow."""
    return rows / np.maximum(np.sqrt((rows * rows).sum(axis=1, keepdims=True)), 1e-12)
