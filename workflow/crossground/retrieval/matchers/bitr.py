"""Bilateral image-text retrieval: our reconstruction of Verma and Jawahar's method."""

from collections.abc import Iterator, Mapping, Sequence
from typing import Any, Literal, Self, get_args

import numpy as np

from crossground.errors import InputError
from crossground.retrieval.classes import sample_rows
from crossground.retrieval.collection import DIRECTIONS, MODALITIES, Collection
from crossground.retrieval.matchers.base import Matcher, unit
from crossground.retrieval.matchers.cca import CCA
from crossground.retrieval.matchers.structural_svm import fit_structural_svm
from crossground.specs.part_settings import (
    Grid,
)
from crossground.specs.parts import (
    MatcherPart,
)
from crossground.specs.settings import (
    Count,
    NotNegative,
    Positive,
    Values,
    setting,
)

Loss = Literal["manhattan", "euclidean", "cosine"]
LOSSES = get_args(Loss)
MAX_PAIRS = 2500  # the SVM compares each pair with every other


def output_losses(outputs: np.ndarray, loss: str) -> np.ndarray:
    """Manhattan distance, squared Euclidean distance or 1 - cosine, between all rows."""
    from scipy.spatial.distance import pdist, squareform

    if loss not in LOSSES:
        raise InputError(f"the loss is one of {', '.join(LOSSES)}, not '{loss}'")
    if loss == "manhattan":
        return squareform(pdist(outputs, "cityblock").astype(np.float32))
    if loss == "cosine":
        rows = unit(outputs).astype(np.float32)
        distances = rows @ -rows.T
        distances += 1
    else:
        rows = outputs.astype(np.float32)
        squares, ones = np.vecdot(rows, rows), np.ones(len(rows), np.float32)
        distances = np.column_stack([rows, squares, ones]) @ np.vstack([-2 * rows.T, ones, squares])
    np.fill_diagonal(distances, 0)
    return distances


class BITR(Matcher):
    """Scores x'Wy, with one structural SVM per direction over the training outputs.

    Its inputs are unit-length CCA projections, or with `components=None` the unit-length features.
    The CCA learns from all pairs, and the SVMs from a sample of at most 2,500. Scores are mapped so
    that those of that sample span [0, 1].

    Args:
        c: W minimises |W|^2 / 2 + c * mean_i max_j (loss(y_i, y_j) + x_i' W (y_j - y_i)).
        loss: `manhattan`, `euclidean` (squared) or `cosine`.
        components, ridge: Those of the CCA.
        tolerance: The duality gap to stop at, as a share of the objective.
    """

    def __init__(
        self,
        c: float = 1.0,
        loss: str = "euclidean",
        components: int | None = 10,
        ridge: float = 1e-2,
        tolerance: float = 1e-3,
    ) -> None:
        self.c, self.loss, self.components, self.ridge = c, loss, components, ridge
        self.tolerance = tolerance

    def _fit(self, training: Collection, shared: dict[Any, Any]) -> None:
        if self.components is not None:
            cca = CCA(self.ridge, self.components).fit_collection(training, shared)
            self.images_map_ = np.vstack(
                [cca.image_weights_, -cca.image_mean_ @ cca.image_weights_]
            )
            self.texts_map_ = np.vstack([cca.text_weights_, -cca.text_mean_ @ cca.text_weights_])
        if "pairs" not in shared:
            pairs = training.pairs()
            kept = sample_rows(len(pairs[0]), MAX_PAIRS)
            shared["pairs"] = [samples.vectors[kept].astype(float) for samples in pairs]
        if (key := ("rows", self.components, self.ridge)) not in shared:
            projected = map(self._project, shared["pairs"], MODALITIES)
            shared[key] = dict(zip(MODALITIES, projected, strict=True))
        rows, ranges = shared[key], []
        if shared.get("losses of") != (key, self.loss):  # they are large, so only the last is kept
            shared["losses"] = {name: output_losses(side, self.loss) for name, side in rows.items()}
            shared["losses of"] = key, self.loss
        for direction, (asked, searched) in DIRECTIONS.items():
            inputs, outputs, losses = rows[asked], rows[searched], shared["losses"][searched]
            weights = fit_structural_svm(inputs, outputs, losses, self.c, self.tolerance)
            setattr(self, f"{direction}_weights_", weights)
            scores = inputs @ weights @ outputs.T
            ranges.append([scores.min(), scores.max()])
        self.ranges_ = np.array(ranges)

    @classmethod
    def sweep(cls, training: Collection, grid: Mapping[str, Sequence[Any]]) -> Iterator[Self]:
        """Fits the grid. Points that differ only in `c` come in a row, and share their losses."""
        from sklearn.model_selection import ParameterGrid

        points = ParameterGrid({name: list(values) for name, values in grid.items()})
        matchers, shared = [cls(**point) for point in points], dict[Any, Any]()
        for matcher in sorted(
            matchers, key=lambda matcher: (matcher.components or 0, matcher.ridge, matcher.loss)
        ):
            matcher.fit_collection(training, shared)
        return iter(matchers)

    def _project(self, vectors: np.ndarray, modality: str) -> np.ndarray:
        if self.components is not None:
            affine = getattr(self, f"{modality}_map_")
            vectors = vectors @ affine[:-1] + affine[-1]
        return unit(vectors)

    def _embed(self, vectors: np.ndarray, modality: str, direction: str) -> np.ndarray:
        rows, ones = self._project(vectors, modality), np.ones((len(vectors), 1))
        if modality != DIRECTIONS[direction][0]:
            return np.hstack([rows, ones])
        low, high = self.ranges_[list(DIRECTIONS).index(direction)]
        scored = np.hstack(
            [2 * rows @ getattr(self, f"{direction}_weights_"), -(low + high) * ones]
        )
        return scored / max(high - low, 1e-12)


class BitrGrid(Grid):
    c: Values[Positive] = setting("The weight of the margin violations", (0.1, 3.0))
    loss: Values[Loss] = setting("The distance that sets a margin", LOSSES)
    components: Values[Count | None] = setting(
        "The dimensions of the CCA that comes first; `null` leaves that CCA out", (10, 20)
    )
    ridge: Values[NotNegative] = setting("The ridge of that CCA", (1e-2, 1e-1))


PART = MatcherPart(
    name="bitr",
    code="BITR",
    label="BITR",
    summary="Bilateral image-text retrieval: a structural SVM that ranks a sample's partner first.",
    settings=BitrGrid,
    default_for=("comparison",),
    place=50,
)
