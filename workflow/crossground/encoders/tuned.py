"""An image tower with tuned weights, and the stored tokens that its head is tuned on."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from crossground.encoders.pooling import PoolingHead
from crossground.encoders.recipe import Recipe
from crossground.encoders.towers import IMAGE_TOWER
from crossground.store.arrays import Arrays, read_arrays, under


@dataclass
class TunedRecipe(Recipe):
    """`fitted` holds weights that replace the tower's of the same names.

    A picture's row is its tuned vector, followed by its row of `middle_vectors`.

    The weights' digest is part of the store's key, so a tuned model has its own entries.
    """

    @cached_property
    def pooling_head(self) -> None:
        """Its tokens are of no use to others."""
        return None

    @property
    def precision(self) -> str:
        return super().precision if self._tunes_only_head else "float32"

    @cached_property
    def encoder(self) -> Any:
        if self._tunes_only_head:
            tower = self._create()
        else:  # only torch's form of the tower takes other weights
            settings = self.settings.model_copy(update=self.files)
            tower = self.record.load()(settings, self.device, self.precision)
        if getattr(tower, "takes_arrays", False):
            head = PoolingHead.of(self.files["model"])
            assert head
            return _WithHead(tower, head.replaced(under("head", self._weights)))
        for name, values in self._weights.items():
            weight = getattr(tower.network, IMAGE_TOWER).get_parameter(name)
            weight.data = weight.new_tensor(values)  # the old one may be a mapped file
        return _WithMiddle(tower)

    @cached_property
    def _weights(self) -> Arrays:
        assert self.fitted
        return read_arrays(self.fitted)[0]

    @property
    def _tunes_only_head(self) -> bool:
        return len(under("head", self._weights)) == len(self._weights)


class _WithMiddle:
    """Joins the two vectors of a tower in torch."""

    def __init__(self, tower: Any) -> None:
        self.tower, self.prepare, self.least_side = tower, tower.prepare, tower.least_side

    def encode(self, batch: Any) -> Any:
        return self.tower.encode_with_middle(batch)


class _WithHead(_WithMiddle):
    """Does so for a tower that gives arrays, whose tokens it pools with another head."""

    takes_arrays = True

    def __init__(self, tower: Any, head: PoolingHead) -> None:
        super().__init__(tower)
        self.head = head

    def encode(self, batch: np.ndarray) -> np.ndarray:
        _, tokens, middle = self.tower.encode_with_tokens(batch)
        return np.hstack([self.head.pool(tokens), middle])
