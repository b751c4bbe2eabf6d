"""Builds rankers from what a model folder holds."""

from functools import cached_property

import numpy as np

from crossground.retrieval.collection import Collection
from crossground.retrieval.ranker import Cosine, Fallback, Ranker
from crossground.retrieval.rerankers.base import Gallery
from crossground.serving.models.folder import ModelFolder
from crossground.specs.catalogue import find_part
from crossground.specs.parts import BASELINE


class ExportedRanking:
    """The ranking that validation chose; or with `matcher`, that one without a re-ranker."""

    def __init__(self, folder: ModelFolder, matcher: str | None = None) -> None:
        self.folder = folder
        reranker = BASELINE if matcher else folder.notes.get("reranker", BASELINE)
        self.reranker = find_part("rerankers", reranker)
        name, self.matcher = folder.matcher(matcher)
        self.name = f"matcher {name}" if reranker == BASELINE else f"matcher {name}, {reranker}"
        self._falls_back = folder.falls_back(is_chosen=not matcher)

    def ranker(self, items: np.ndarray, direction: str | None) -> Ranker:
        """For the items' vectors. With no direction, pictures are compared with pictures."""
        if direction is None:
            cosine = Cosine(self.matcher.embed_alone(items, "images"))
            return Ranker(lambda queries: cosine(self.matcher.embed_alone(queries, "images")))
        notes, is_reranked = self.folder.notes, self.reranker.name != BASELINE
        falls_back = self._falls_back and direction == "t2i"
        # The training split is slow to read, and the first release's folders lack it.
        is_needed = is_reranked or (falls_back and self.matcher.learns)
        training = self._training if is_needed else Collection.empty()
        gallery = Gallery(items, direction, self.matcher, training, notes.get("seed", 0))
        settings = notes["reranker_settings"].get(direction, {}) if is_reranked else {}
        reranker = self.reranker.load()(gallery, **settings)
        fallback = Fallback.after(training, items, direction)
        return Ranker.trained(gallery, self.reranker, reranker, fallback)

    @cached_property
    def _training(self) -> Collection:
        return self.folder.training(aligned=self._falls_back)
