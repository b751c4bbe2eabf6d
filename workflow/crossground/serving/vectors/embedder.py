"""Gives the vectors of a search model's items and queries."""

from collections.abc import Callable, Sequence
from functools import cached_property
from os import PathLike
from pathlib import Path
from typing import Any

import numpy as np

from crossground.encoders.stored import image_vectors
from crossground.errors import InputError, counted, show_notice
from crossground.runtime.hardware import device_kind
from crossground.runtime.progress import progress
from crossground.serving.index.encoding import BATCH
from crossground.serving.index.items import Items
from crossground.serving.search.search_model import SearchModel
from crossground.serving.vectors.space import VectorSpace
from crossground.serving.vectors.table import Vectors
from crossground.store.digests import digest
from crossground.store.model_files import model_digest
from crossground.store.private_paths import without_folders

Picture = str | Path | bytes
MAPPED_AT_ONCE, TEXTS_AT_ONCE = 2048, 16
ZERO_SHOT = (
    "A dot product of these vectors is the cosine of a query and a whole picture. A text search "
    "with `crossground search` also scores parts of each picture, so it finds small things more "
    "often."
)


class Embedder:
    """The work behind `Searcher.embed`, `embed_pictures` and `embed_queries`."""

    def __init__(self, model: SearchModel) -> None:
        self.model = model

    def items(self, items: Items, usable: np.ndarray) -> Vectors:
        """A row for each usable item. Rows with one id and one picture count as one item."""
        if not len(numbers := np.flatnonzero(usable)):
            raise InputError(f"{items.title}: holds no photo that can be read")
        named = zip(numbers.tolist(), items.rows_of(numbers).tolist(), strict=True)
        distinct = list(dict.fromkeys((items.identified(number)[0], row) for number, row in named))
        ids, rows = [name for name, _ in distinct], np.array([row for _, row in distinct])
        if repeats := len(ids) - len(set(ids)):
            show_notice(f"Several pictures share an id, so {counted(repeats, 'id')} repeat.")
        vectors = _in_blocks(lambda block: self.space.items(items.vectors[rows[block]]), len(rows))
        return self._vectors(ids, vectors, items.skipped())

    def pictures(self, pictures: Sequence[Picture]) -> Vectors:
        """Some pictures as items."""
        _check_list(pictures, "pictures")
        encoded = self._encoded(pictures)
        vectors = _in_blocks(lambda block: self.space.items(encoded[block]), len(pictures))
        return self._vectors(_names(pictures), vectors)

    def queries(self, queries: Sequence[str | Path | bytes]) -> Vectors:
        """Some texts and pictures as queries. A str is a text."""
        _check_list(queries, "queries")
        is_text = np.array([isinstance(query, str) for query in queries])
        texts = [query for query in queries if isinstance(query, str)]
        if not all(text.strip() for text in texts):
            raise InputError("a query is empty")
        vectors = np.empty((len(queries), self.space.dimensions), np.float32)
        if pictures := [query for query in queries if not isinstance(query, str)]:
            encoded = self._encoded(pictures)
            mapped = _in_blocks(
                lambda block: self.space.picture_queries(encoded[block]), len(encoded)
            )
            vectors[~is_text] = mapped
        rows = np.flatnonzero(is_text)
        for start in progress(range(0, len(texts), TEXTS_AT_ONCE), "Texts", delay=2):
            batch = texts[start : start + TEXTS_AT_ONCE]
            vectors[rows[start : start + TEXTS_AT_ONCE]] = self.space.text_queries(
                self.model.encode_texts(batch), *self.space.classes_of(batch)
            )
        return self._vectors(_names(queries), vectors)

    @cached_property
    def space(self) -> VectorSpace:
        if (ranking := self.model.exported) is None:
            return VectorSpace(self.model.encode_texts(["a"]).shape[1])
        with self.model.loading:
            from crossground.serving.vectors.exported import exported_space

            return exported_space(ranking)

    @cached_property
    def notes(self) -> dict[str, Any]:
        """What a file says of the model. Its `space` does not depend on where the model lies."""
        model, compared = self.model, {"exact": False, "test": None}
        identity: list[object] = [
            [model_digest(path, recipe.store) for path in recipe.files.values()]
            for recipe in (model.images, model.texts)
        ]
        if model.exported:
            from crossground.serving.vectors.exported import comparison, learned_digest

            compared = comparison(model.exported, self.space)
            identity.append(learned_digest(model.exported, self.space))
        return {
            "model": without_folders(model.name),
            "space": digest(identity)[:16],
            "dimensions": self.space.dimensions,
            "metric": "dot product",
            **compared,
        }

    @property
    def summary(self) -> str:
        if self.model.exported is None:
            return ZERO_SHOT
        test = self.notes["test"]
        if self.notes["exact"]:
            said = "A dot product of these vectors ranks as a search does."
        elif test:
            said = (
                "This model's text search is not a dot product. These vectors give the dot "
                "product that came closest to it on validation."
            )
        else:
            return (
                "This model's text search is not a dot product, so these vectors only "
                "approximate it. For a test score of the approximation, run the workflow again "
                "and use the matcher that it chooses."
            )
        if not test:
            return said
        return (
            f"{said} {test['metric']} of {counted(test['queries'], 'test text')}: "
            f"{100 * test['dot_product']:.1f} by the dot product, "
            f"{100 * test['search']:.1f} as served."
        )

    def _encoded(self, pictures: Sequence[Picture]) -> np.ndarray:
        """A file's vector is kept in the store, but not that of bytes."""
        batch_size = BATCH[device_kind(self.model.images.device)]
        paths = [Path(each).expanduser() for each in pictures if not isinstance(each, bytes)]
        stored = iter(image_vectors(self.model.images, paths, batch_size))
        return np.array(
            [
                self.model.encode_picture(each)[0] if isinstance(each, bytes) else next(stored)
                for each in pictures
            ]
        )

    def _vectors(
        self, ids: list[str], vectors: np.ndarray, skipped: dict[str, str] | None = None
    ) -> Vectors:
        return Vectors(ids, vectors, self.notes, self.summary, skipped or {})


def _in_blocks(mapped: Callable[[slice], np.ndarray], count: int) -> np.ndarray:
    """Gives `count` rows in float32, without ever holding them all in float64."""
    vectors = np.empty((0, 0), np.float32)
    for start in range(0, count, MAPPED_AT_ONCE):
        block = mapped(slice(start, start + MAPPED_AT_ONCE))
        if not start:
            vectors = np.empty((count, block.shape[1]), np.float32)
        vectors[start : start + MAPPED_AT_ONCE] = block
    return vectors


def _check_list(given: Sequence[object], name: str) -> None:
    if isinstance(given, str | bytes | PathLike) or not len(given):
        raise InputError(f"the {name} must be a list of at least one")
    for each in given:
        if not isinstance(each, str | bytes | PathLike):
            raise InputError(f"the {name} must be texts, paths or bytes, not {type(each).__name__}")


def _names(given: Sequence[Picture]) -> list[str]:
    """Bytes have no name, so their place in the list stands for one."""
    return [str(place if isinstance(each, bytes) else each) for place, each in enumerate(given)]
