"""How a query's vector is scored against a set of items."""

from collections.abc import Callable, Sequence
from functools import cached_property
from typing import TYPE_CHECKING

import numpy as np

from crossground.encoders.recipe import Recipe
from crossground.encoders.stored import text_vectors
from crossground.numerics.familiarity import familiar_to
from crossground.numerics.neighbours import nearest_mean
from crossground.serving.models.folder import ModelFolder
from crossground.specs.catalogue import find_part
from crossground.specs.parts import BASELINE
from crossground.store.digests import digest

if TYPE_CHECKING:
    from crossground.retrieval.collection import Collection

Scorer = Callable[[np.ndarray], np.ndarray]  # from one query, as 1 x d, to a score for each item
# For a table's own texts there is no validation, so these are the middle of `normalised`'s grid.
WEIGHT, NEIGHBOURS = 0.5, 16
LEAST_TEXTS, MOST_TEXTS = 50, 1000


class PlainScoring:
    """The cosine, less a picture's level if its table has enough texts to measure that."""

    def __init__(self, texts: Recipe) -> None:
        self.texts = texts

    def scorer(
        self, vectors: np.ndarray, direction: str | None, captions: Sequence[tuple[int, str]]
    ) -> Scorer:
        """With no direction, pictures are compared with pictures."""
        # Chosen by a hash, so that a new row changes few of them.
        texts = sorted({text for _, text in captions}, key=digest)[:MOST_TEXTS]
        if direction != "t2i" or len(texts) < LEAST_TEXTS:
            return _plain(vectors)
        references = text_vectors(self.texts, texts)
        place = {t: n for n, t in enumerate(texts)}
        rows, columns = np.transpose([(row, place[t]) for row, t in captions if t in place])

        def fits(block: slice) -> np.ndarray:
            cosines = vectors[block] @ references.T
            inside = (block.start <= rows) & (rows < block.stop)
            partners = rows[inside] - block.start, columns[inside]
            # A picture must not sink for fitting its own texts.
            cosines[partners] = cosines.mean(axis=1)[partners[0]]
            return cosines

        levels = nearest_mean(fits, (len(vectors), len(texts)), NEIGHBOURS)
        plain = _plain(vectors)
        return _where_familiar(references, lambda query: plain(query) - WEIGHT * levels / 2, plain)


class TrainedScoring:
    """An exported model's ranking; or with `matcher`, that matcher's own similarity."""

    def __init__(self, folder: ModelFolder, matcher: str | None) -> None:
        self.folder = folder
        self.reranker = BASELINE if matcher else folder.notes.get("reranker", BASELINE)
        name, self.matcher = folder.matcher(matcher)
        # The plain model is among the matchers only if its two towers share a space.
        self.has_plain = not matcher and "reranker" in folder.notes and folder.has_plain_matcher()
        self.name = f"matcher {name}" + f", {self.reranker}" * (self.reranker != BASELINE)

    def scorer(
        self, vectors: np.ndarray, direction: str | None, captions: Sequence[tuple[int, str]]
    ) -> Scorer:
        trained = self._trained(vectors, direction)
        if direction != "t2i" or not self.has_plain:
            return trained
        return _where_familiar(self._training.texts.vectors, trained, _plain(vectors))

    def _trained(self, vectors: np.ndarray, direction: str | None) -> Scorer:
        # These load scikit-learn.
        from crossground.retrieval.collection import DIRECTIONS
        from crossground.retrieval.rerankers.base import Gallery

        matcher = self.matcher
        if direction is None:
            items = matcher.embed_alone(vectors, "images")
            return lambda query: (1 + items @ matcher.embed_alone(query, "images")[0]) / 2
        asked, searched = DIRECTIONS[direction]
        if self.reranker == BASELINE:
            items = matcher.embed(vectors, searched, direction)
            return lambda query: matcher.compare(matcher.embed(query, asked, direction), items)[0]
        gallery = Gallery(vectors, direction, matcher, self._training)
        settings = self.folder.notes["reranker_settings"][direction]
        reranker = find_part("rerankers", self.reranker).load()(gallery, **settings)
        return lambda query: reranker.scores(query, gallery.similarity(query))[0]

    @cached_property
    def _training(self) -> "Collection":
        return self.folder.training()


def _plain(vectors: np.ndarray) -> Scorer:
    return lambda query: np.vecdot(vectors, query[0] / 2) + 0.5


def _where_familiar(texts: np.ndarray, adapted: Scorer, plain: Scorer) -> Scorer:
    """What was learned from some texts holds only for texts like them. Adapted to a shop's long
    descriptions, a model ranks "a red jacket" worse than it did before."""
    is_familiar = familiar_to(texts)
    return lambda query: (adapted if is_familiar(query[0]) else plain)(query)
