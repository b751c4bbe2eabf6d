"""The pretrained similarity, moved only as far as validation supports."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Any, Self

import numpy as np

from crossground.errors import InputError
from crossground.retrieval.classifiers.logistic import posteriors
from crossground.retrieval.classifiers.posterior import fit_posterior
from crossground.retrieval.collection import DIRECTIONS, MODALITIES, Collection
from crossground.retrieval.matchers.base import Matcher, T, unit
from crossground.retrieval.matchers.contrastive import apply_map, fit_residual, principal_map
from crossground.retrieval.normalising import (
    Partners,
    described_pictures,
    nearest_levels,
    partners_among,
)
from crossground.specs.part_settings import Grid
from crossground.specs.parts import MatcherPart
from crossground.specs.settings import NotNegative, Positive, Values, setting

MAX_REFERENCES = 4000  # training samples of each modality that the matcher keeps
NEAREST_SHARE, LEAST_NEAREST = 0.01, 4
LIFT, POWER = 10.0, 0.75
# With an anchor: how sharply the best fits stand out, what they get, and how far a query takes its
# class from them. A picture says more of its class than a caption does.
SHARPNESS, BONUS, BONUS_POWER, BORROWED = 200.0, 3.0, 0.7, {"t2i": 0.65, "i2t": 0.25}
SPAN = 4.0  # scores are divided by this, to lie about where cosines do
ANCHORED_CLASS_WEIGHT = 0.4  # what stands for an anchor in a dot product
CLASS_FACTORS = (1 / 4, 1 / (1 + LIFT), 1 / 2, 1, 2, 4)  # an export that tried none takes the first


class AdaptedGrid(Grid):
    penalty: Values[Positive | None] = setting(
        "The L2 penalty of the contrastive residual; `null` leaves the residual out",
        (None, 3000, 500),
    )
    normalise: Values[NotNegative] = setting(
        "The share of an item's level (its mean similarity to the nearest training queries) that "
        "is subtracted",
        (0, 0.5),
    )
    class_weight: Values[NotNegative] = setting(
        "The weight of the probability that query and item share a class", (0, 0.1, 0.2, 0.4)
    )
    anchor: Values[NotNegative] = setting(
        "Above 0, it replaces `class_weight`: the most similar item comes first, followed by the "
        "items of its class",
        (0, 5),
    )


class Adapted(Matcher):
    """Corrects the similarity of one dual encoder's vectors, by pairs and by any classes.

    fit = cos(text, image) + text' W image - normalise * level(item)
    score = fit + LIFT * max(fit - level(query), 0) + class_weight * p(text)^0.75 . p(image)^0.75

    W is a contrastive residual. A sample's level is its mean fit to the nearest hundredth of the
    training samples of the other modality, and the p are class posteriors. So the few items that
    stand out for a query stay first, whatever their class, and the class orders the rest. With
    every setting off, it ranks as the cosine does.

    With an `anchor`, the gallery takes part. With m = softmax(200 * fit) over its items:

    score = fit + anchor * (3 * m^0.7 + (p(query) mixed with m . p(items)) . p(item))

    So the best fit stays first, and helps to say which class should follow it.

    `fit` takes n x d images and the n x d texts that describe them, of any length, and perhaps
    their n classes. `similarity` gives queries x gallery. Call it, and not a product of what
    `embed` gives, since the score is no dot product.

    Args:
        penalty: The weight of the L2 penalty on W, or None for no residual.
        normalise: How much of an item's level is taken off.
        class_weight: The weight of the chance of sharing a class. Without classes it has no effect.
        anchor: The weight of the second score's terms. Above 0, it replaces `class_weight`.

    Example:
        >>> rng = np.random.default_rng(0)
        >>> images = rng.normal(size=(100, 16))
        >>> texts = images + rng.normal(0, 0.1, (100, 16))
        >>> matcher = Adapted().fit(images[:97], texts[:97])
        >>> matcher.similarity(texts[97:], images[97:], "t2i").argmax(axis=1).tolist()
        [0, 1, 2]
    """

    def __init__(
        self,
        penalty: float | None = 3000,
        normalise: float = 0.5,
        class_weight: float = 0.2,
        anchor: float = 0.0,
    ) -> None:
        self.penalty, self.normalise = penalty, normalise
        self.class_weight, self.anchor = class_weight, anchor

    @classmethod
    def sweep(cls, training: Collection, grid: Mapping[str, Sequence[Any]]) -> Iterator[Self]:
        """An anchor leaves `class_weight` unused, so it is tried with the first one alone."""
        first = next(iter(grid.get("class_weight", [cls().class_weight])))
        for matcher in super().sweep(training, grid):
            if not matcher.anchor or matcher.class_weight == first:
                yield matcher

    @classmethod
    def judge_sweep(
        cls,
        swept: Sequence[Self],
        queries: np.ndarray,
        gallery: np.ndarray,
        direction: str,
        judge: Callable[[np.ndarray], T],
    ) -> list[T]:
        """Settings that differ only in the classes' weights embed alike."""
        (asked, searched), embedded, judged = DIRECTIONS[direction], {}, []
        for matcher in swept:
            key = matcher.penalty, matcher.normalise, matcher.images_classes_.size
            if key not in embedded:
                embedded[key] = (
                    matcher.embed(queries, asked, direction),
                    matcher.embed(gallery, searched, direction),
                )
            judged.append(judge(matcher.rank(*embedded[key], direction)))
        return judged

    def _fit(self, training: Collection, shared: dict[Any, Any]) -> None:
        if self.widths_[0] != self.widths_[1]:
            raise InputError("adapted needs images and texts in one space")
        if ("residual", self.penalty) not in shared:
            shared["residual", self.penalty] = _residual_maps(training, self.penalty)
        self.texts_map_, self.images_map_ = shared["residual", self.penalty]
        self.images_classes_ = self.texts_classes_ = np.empty((self.widths_[0] + 1, 0))
        if (self.class_weight or self.anchor) and training.has_two_classes():
            if "posterior" not in shared:
                shared["posterior"] = fit_posterior(training)
            self.images_classes_, self.texts_classes_ = (
                shared["posterior"].images,
                shared["posterior"].texts,
            )
        if (key := ("references", self.penalty)) not in shared:
            shared[key] = self._references(training)
        (
            self.images_,
            self.texts_,
            self.images_levels_,
            self.texts_levels_,
            self.described_pictures_,
        ) = shared[key]

    def _references(self, training: Collection) -> tuple[np.ndarray, ...]:
        """The images and the texts that set levels, their own levels, and the texts' pictures."""
        kept = {m: training.with_captions(m).evenly_spaced(MAX_REFERENCES) for m in MODALITIES}
        images, texts = (self._paired(kept[m].vectors, m) for m in MODALITIES)
        described = described_pictures(kept["texts"], training.images)
        return images, texts, _levels(images, texts), _levels(texts, images), described

    def _partners(self, vectors: np.ndarray, modality: str) -> Partners:
        """The kept texts that describe these very items. An earlier release noted none."""
        if modality != "images" or not hasattr(self, "described_pictures_"):
            return ()
        return partners_among(vectors, self.described_pictures_)

    def _paired(self, vectors: np.ndarray, modality: str) -> np.ndarray:
        """Rows whose dot products are the cosine plus the residual."""
        rows = unit(vectors).astype(np.float32)
        return np.hstack([rows, apply_map(rows, getattr(self, f"{modality}_map_"))])

    def _embed(self, vectors: np.ndarray, modality: str, direction: str) -> np.ndarray:
        """The columns give `fit` as a dot product; then come the query's level, and the classes."""
        asked, searched = DIRECTIONS[direction]
        rows, weights = self._paired(vectors, modality), getattr(self, f"{modality}_classes_")
        levels, classes = np.zeros(len(rows)), np.empty((len(rows), 0))
        if modality == asked:
            rows = np.column_stack([rows, np.ones(len(rows), np.float32)])
        else:
            item_levels = levels
            if self.normalise:
                partners = self._partners(vectors, modality)
                item_levels = _levels(rows, getattr(self, f"{asked}_"), partners)
            rows = np.column_stack([rows, -self.normalise * item_levels])
        if weights.size:
            classes = posteriors(vectors, weights) ** POWER
            if modality == asked:
                offsets = -self.normalise * getattr(self, f"{searched}_levels_").astype(np.float32)
                levels = _levels(rows, np.column_stack([getattr(self, f"{searched}_"), offsets]))
        return np.column_stack([rows, levels, classes]).astype(float)

    def compare(self, queries: np.ndarray, gallery: np.ndarray) -> np.ndarray:
        level = queries.shape[1] - self.images_classes_.shape[1] - 1
        scores = queries[:, :level] @ gallery[:, :level].T
        if self.images_classes_.size:
            scores += LIFT * np.maximum(scores - queries[:, level, None], 0)
            scores += self.class_weight * queries[:, level + 1 :] @ gallery[:, level + 1 :].T
        return (1 + scores / SPAN) / 2

    def rank(self, queries: np.ndarray, gallery: np.ndarray, direction: str) -> np.ndarray:
        if not (self.anchor and self.images_classes_.size):
            return self.compare(queries, gallery)
        level = queries.shape[1] - self.images_classes_.shape[1] - 1
        fit = queries[:, :level] @ gallery[:, :level].T
        best = np.exp(SHARPNESS * (fit - fit.max(axis=1, keepdims=True)))
        best /= best.sum(axis=1, keepdims=True)
        asked, held = (rows[:, level + 1 :] ** (1 / POWER) for rows in (queries, gallery))
        asked += BORROWED[direction] * (best @ held - asked)
        scores = fit + self.anchor * (BONUS * best**BONUS_POWER + asked @ held.T)
        return (1 + scores / (SPAN * (1 + self.anchor))) / 2

    def dot_weights(self) -> list[np.ndarray]:
        """The lift is left out, so the classes are tried at lower and higher weights too."""
        fit, classes = np.ones(self.images_.shape[1] + 1), np.ones(self.images_classes_.shape[1])
        factors = CLASS_FACTORS if len(classes) else CLASS_FACTORS[:1]
        weight = ANCHORED_CLASS_WEIGHT if self.anchor else self.class_weight
        return [np.hstack([fit, 0, factor * weight * classes]) for factor in factors]

    def embed_alone(self, vectors: np.ndarray, modality: str) -> np.ndarray:
        return unit(vectors)


def _levels(rows: np.ndarray, references: np.ndarray, partners: Partners = ()) -> np.ndarray:
    count = max(LEAST_NEAREST, round(NEAREST_SHARE * len(references)))
    shape = len(rows), len(references)
    return nearest_levels(lambda block: rows[block] @ references.T, shape, count, partners)


def _residual_maps(training: Collection, penalty: float | None) -> tuple[np.ndarray, np.ndarray]:
    """Affine maps for unit texts and images, whose outputs' dot product is the residual."""
    texts, images = (
        training.with_captions("texts"),
        unit(training.images.vectors).astype(np.float32),
    )
    row_of = {group: row for row, group in enumerate(training.images.groups)}
    owners = np.array([row_of.get(group, -1) for group in texts.groups])
    if penalty is None or (owners < 0).all():
        return (empty := np.empty((images.shape[1] + 1, 0), np.float32)), empty
    paired = unit(texts.vectors[owners >= 0]).astype(np.float32)
    maps = [principal_map(paired), principal_map(images)]
    return maps[0] @ fit_residual(paired, images, owners[owners >= 0], maps, penalty), maps[1]


PART = MatcherPart(
    name="adapted",
    code="Adapted",
    label="Adapted",
    summary="Starts from the zero-shot similarity, and learns a correction from the training pairs "
    "and their classes, if there are any.",
    settings=AdaptedGrid,
    needs_shared_space=True,
    default_for=("comparison", "texts"),
    place=70,
)
