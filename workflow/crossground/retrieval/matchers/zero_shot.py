"""A two-tower model's own similarity."""

from typing import Any

import numpy as np

from crossground.errors import InputError
from crossground.retrieval.collection import Collection
from crossground.retrieval.matchers.base import Matcher, unit


class ZeroShot(Matcher):
    """The cosine of the vectors as they are."""

    needs_labels = False

    def _fit(self, training: Collection, shared: dict[Any, Any]) -> None:
        if self.widths_[0] != self.widths_[1]:
            raise InputError("zero_shot needs images and texts in one space")

    def _embed(self, vectors: np.ndarray, modality: str, direction: str) -> np.ndarray:
        return unit(vectors)


PART = ZeroShot
