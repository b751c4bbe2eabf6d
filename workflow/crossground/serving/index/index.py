"""Ranks a set of items for a query."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from os import PathLike
from pathlib import Path

import numpy as np

from crossground.data.names import fold, header
from crossground.errors import InputError
from crossground.retrieval.ranker import Ranker
from crossground.serving.index.items import Items
from crossground.serving.search.search_model import SearchModel
from crossground.specs.settings import nearest

CAPTION_COLUMNS = ("name", "title", "caption", "text", "description")
DECIDING = 10  # if none of so many best hits matches, nothing does, however many are asked for
Where = Mapping[str, str | Sequence[str]]


@dataclass
class Hit:
    """One result of a search.

    Attributes:
        id: A photo's path from its folder, or a table's own id.
        label: Its class, if it has one.
        content: An image's path, or a text.
        score: Higher is better. It compares the hits of one query, and is no probability.
        relevant: False if the hit is only the best of things that do not match.
        columns: The cells of its row, if it came from a table.
    """

    id: str
    label: str | None
    content: str
    score: float
    relevant: bool = True
    columns: dict[str, str] = field(default_factory=dict)


class Index:
    """Items with their vectors in memory, for many searches. `Searcher.index` makes one.

    It does not follow later changes to the files; ask for it again.

    Attributes:
        model: The model that encodes the queries and ranks the items.
        items: The pictures or texts that are searched, with their vectors.

    Example:
        index = Searcher().index(table="products.csv", columns={"image": "base_image"})
        hits = index.search("a red jacket", top=5, where={"size": ["S", "M"]})
    """

    def __init__(self, model: SearchModel, items: Items) -> None:
        self.model, self.items = model, items
        self._rankers: dict[str | None, tuple[int, Ranker]] = {}
        self._allowed: dict[str, np.ndarray] = {}

    def __len__(self) -> int:
        """How many items can be found."""
        return int(self.usable(None).sum())

    @property
    def skipped(self) -> dict[str, str]:
        """The files and rows that were left out, each with its cause."""
        return self.items.skipped()

    def search(
        self,
        text: str | None = None,
        *,
        image: str | Path | None = None,
        top: int = 10,
        where: Where | None = None,
    ) -> list[Hit]:
        """The `top` best items for a text or a picture, best first.

        Args:
            where: Only rows with these values, as in {"colour": ["red", "blue"]}. Case is ignored.
        """
        check_query(text, image, top)
        return [hit for _, hit in self.rank(text if image is None else Path(image), top, where)]

    def rank(
        self, query: str | Path | bytes | int | None, top: int, where: Where | None = None
    ) -> list[tuple[int, Hit]]:
        """Hits with their items' numbers. A query is a text, a picture's file or its bytes, or the
        number of an item; with none, the first items are given."""
        items = self.items
        model = self.model
        usable = self.usable(where)
        if query is None or not usable.any():
            return [(n, self._hit(n, 0, True)) for n in np.flatnonzero(usable)[:top].tolist()]
        asked = "texts" if isinstance(query, str) else "images"
        direction = {"texts": "t2i", "images": "i2t"}[asked] if asked != items.modality else None
        if isinstance(query, str):
            vector = model.encode_texts([query])
        elif isinstance(query, int):
            vector = items.vectors[self._rows(np.array([query]))]
        else:
            vector = model.encode_picture(query)
        scores = self._ranker(direction).scores(vector)[0]
        scores = scores if items.rows is None else scores[items.rows]
        best = best_of(scores, usable, max(top, DECIDING))
        relevant = np.ones(len(best), bool)
        found = items.vectors[self._rows(best)]
        if isinstance(query, str):
            relevant = model.fit_together(vector, found) & model.knows(query)
        elif direction:
            relevant = model.fit_together(found, vector)
        relevant &= relevant[:DECIDING].any()
        hits = zip(best.tolist(), scores[best].tolist(), relevant.tolist(), strict=True)
        return [(hit[0], self._hit(*hit)) for hit in hits][:top]

    def _hit(self, number: int, score: float, relevant: bool) -> Hit:
        item = self.items[number]
        return Hit(item.id, item.label, item.content, score, relevant, dict(item.columns))

    def _rows(self, numbers: np.ndarray) -> np.ndarray:
        return numbers if self.items.rows is None else self.items.rows[numbers]

    def _ranker(self, direction: str | None) -> Ranker:
        """The ranker of the items in one direction. It is made anew when more items are ready."""
        items = self.items
        count = int(np.count_nonzero(self.items.ready))
        if self._rankers.get(direction, (None,))[0] != count:
            ranker = self.model.ranker(items.vectors, direction, items.captions())
            self._rankers[direction] = count, ranker
        return self._rankers[direction][1]

    def usable(self, where: Where | None) -> np.ndarray:
        """Whether each item can be found."""
        items = self.items
        usable = items.ready.copy() if items.rows is None else items.ready[items.rows]
        for column, values in (where or {}).items():
            if (key := repr((column, values))) not in self._allowed:
                self._allowed[key] = _with_value(items, column, values)
            usable &= self._allowed[key]
        return usable


def caption_of(hit: Hit, length: int) -> str:
    """A few words from the row of a table, to show beside its picture."""
    cells = {header(name): cell for name, cell in hit.columns.items()}
    text = next((cells[name] for name in CAPTION_COLUMNS if name in cells), "")
    return "" if text == hit.content else text[: length - 1] + "…" if len(text) > length else text


def check_path(name: str, given: object) -> None:
    if not isinstance(given, str | PathLike | None):
        raise InputError(f"the {name} must be a path, not {type(given).__name__}")


def check_query(text: str | None, image: object, top: int) -> None:
    check_path("image", image)
    if not isinstance(text, str | None):
        raise InputError(f"the text must be a str, not {type(text).__name__}; a picture is image=")
    if (image is None) == (not text or not text.strip()) or top < 1:
        raise InputError("give either a text or an image, and a top of at least 1")


def best_of(scores: np.ndarray, usable: np.ndarray, top: int) -> np.ndarray:
    """The places of the `top` highest usable scores. Of equal ones, the first comes first."""
    scores = scores if usable.all() else np.where(usable, scores, -np.inf)
    top = min(top, int(np.count_nonzero(usable)))
    above = np.flatnonzero(scores >= np.partition(scores, -top)[-top])
    return above[np.argsort(-scores[above], kind="stable")[:top]]


def _with_value(items: Items, column: str, values: str | Sequence[str]) -> np.ndarray:
    names = {header(name): name for name in items.column_names()}
    if header(column) not in names:
        advice = nearest(column, names.values()) if names else "only a table has columns"
        raise InputError(f"{items.title}: no column '{column}'; {advice}")
    listed = values if isinstance(values, list | tuple) else [values]
    cells = [items.cells(n).get(names[header(column)], "") for n in range(len(items))]
    allowed = np.isin([fold(cell) for cell in cells], [fold(str(value)) for value in listed])
    if not allowed.any():
        advice = nearest(listed[0], sorted(set(cells))[:12]) if listed else "give a value"
        raise InputError(f"{items.title}: no row has that {column}; {advice}")
    return allowed
