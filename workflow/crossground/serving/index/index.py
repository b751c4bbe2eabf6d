"""Ranks a set of items for a query."""

import itertools
import threading
from collections import deque
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path

import numpy as np

from crossground.data.names import header
from crossground.errors import InputError
from crossground.serving.index.base import Item, Items
from crossground.serving.index.candidates import Chooser, Where
from crossground.serving.search.hits import Hit, Hits
from crossground.serving.search.query import Query
from crossground.serving.search.quick import Asked, texts_of
from crossground.serving.search.ranking import Ranking
from crossground.serving.search.relevance import MATCH
from crossground.serving.search.search_model import SearchModel
from crossground.serving.search.understanding import Understanding, as_it_is, understand

__all__ = ["Index", "UnknownItem", "Where", "caption_of"]

CAPTION_COLUMNS = ("name", "title", "caption", "text")
CHECKED = 50  # how many pictures a thorough search checks, unless the user says
SHORTLISTS = 3  # so many are drawn at most, while their files turn out to be gone
WATCHED = 50  # the files of so many best hits, at least, are looked for at each search


class UnknownItem(InputError):
    """No item that can be found has the key."""


class Index:
    """Items that are ready for many searches, from any threads. `Searcher.index` makes one.

    A deleted photo leaves the hits at once. `refresh` takes in new ones.

    Attributes:
        model: The model that encodes the queries and ranks the items.

    Example:
        index = Searcher().index(table="products.csv", columns={"image": "base_image"})
        hits = index.search("a red jacket", top=5, where={"size": ["S", "M"]})
    """

    def __init__(self, model: SearchModel, items: Items) -> None:
        self.model, self._chooser = model, Chooser(model, items)
        self._refreshing, self._is_read = threading.RLock(), False

    @property
    def items(self) -> Items:
        """The pictures or texts that are searched. `refresh` replaces them."""
        return self._chooser.items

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
        image: str | Path | bytes | None = None,
        like: str | None = None,
        without: Sequence[str] = (),
        top: int = 10,
        where: Where | None = None,
        thorough: bool | int = False,
    ) -> Hits:
        """Returns the `top` best items for a text, a picture, or both.

        Args:
            text, image, like, without: As for `Query`.
            where: Only rows with these values, as in {"colour": ["red", "blue"]}. Case is ignored.
            thorough: Whether the detector checks the best 50 pictures; or how many it checks.

        Example:
            hits = index.search("a dog on a sofa", without=["people"], thorough=True)
            print(hits.answer, hits.understood.summary, hits[0].boxes)
        """
        query = Query(text, image, like, without)
        check_query(query, top)
        return self.search_many([query], top=top, where=where, thorough=thorough)[0]

    def search_many(
        self,
        queries: Sequence[Query | str],
        *,
        top: int = 10,
        where: Where | None = None,
        thorough: bool | int = False,
    ) -> list[Hits]:
        """Answers several queries as `search` does, and encodes their texts in one batch."""
        asked = self._asked([Query(each) if isinstance(each, str) else each for each in queries])
        rankings = (self._rankings(each, top, where, thorough) for each in asked)
        return [deque(steps, maxlen=1)[0].hits(top) for steps in rankings]

    def steps(
        self,
        query: Query,
        *,
        top: int = 10,
        where: Where | None = None,
        thorough: bool | int = True,
    ) -> Iterator[Hits]:
        """Yields the quick hits, and then the hits again after each picture is checked.

        An empty query gives the first items.
        """
        (asked,) = self._asked([query])
        return (ranking.hits(top) for ranking in self._rankings(asked, top, where, thorough))

    def item(self, key: str, where: Where | None = None) -> Item:
        """Returns the item with a hit's `key`.

        Raises:
            UnknownItem: There is none, `where` leaves it out, or its file is gone.
        """
        chooser = self._chooser
        return chooser.items[_number_of(chooser, key, where)]

    def refresh(self, stop: threading.Event | None = None, rescan: bool = False) -> bool:
        """Takes in new, changed and deleted files and rows, and tells whether there were any.

        Other threads can search meanwhile, and find each new picture once it is encoded.

        Args:
            stop: Ends the encoding when it is set. What was done is kept.
            rescan: Checks every file of a folder, even among more than 20,000.
        """
        with self._refreshing:
            items = self.items.renewed(rescan) if self._is_read or rescan else self.items
            if has_changed := items is not self.items:
                self._chooser, self._is_read = Chooser(self.model, items), False
            if not self._is_read:
                items.update(stop, windows=self.model.folder is None)
                self._chooser = Chooser(self.model, items)  # it may hold rows without windows
                self._is_read = not (stop and stop.is_set())
            return has_changed

    def usable(self, where: Where | None) -> np.ndarray:
        """Returns whether each of the `items` can be found."""
        return self._chooser.usable(where)

    def progress(self, where: Where | None = None) -> tuple[int, int]:
        """Returns how many of the pictures are encoded, and how many there are."""
        chooser = self._chooser
        items = chooser.items
        is_listed = np.zeros(len(items.ready), bool)
        is_listed[items.rows_of(np.flatnonzero(chooser.allowed(where)))] = True
        return int(items.ready[is_listed].sum()), int(is_listed.sum())

    def _asked(self, queries: Sequence[Query]) -> list[tuple[Query, Asked]]:
        understood = list(map(self._understood, queries))
        needed = [texts_of(each) if each else [] for each in understood]
        texts = list(dict.fromkeys(text for of_query in needed for text in of_query))
        vectors: Mapping[str, np.ndarray] = (
            dict(zip(texts, self.model.encode_texts(texts), strict=True)) if texts else {}
        )
        return [
            (query, Asked(self.model, each, {text: vectors[text] for text in of_query}, None))
            for query, each, of_query in zip(queries, understood, needed, strict=True)
        ]

    def _understood(self, query: Query) -> Understanding | None:
        if not query.has_words:
            return None
        if self.items.modality == "texts":
            raise InputError("texts are found by a picture alone")
        is_trained = self.model.folder is not None
        if query.text and is_trained and self.items.ready.any():
            ranker = self._chooser.everything().ranker("t2i")
            # A class may be called "Salt and Pepper", or "No Entry".
            if ranker.class_chances(query.text) is not None:
                return as_it_is(
                    query.text, understand("", query.without).without, "it names one of the classes"
                )
        return understand(query.text, query.without, verbatim=is_trained)

    def _rankings(
        self, pair: tuple[Query, Asked], top: int, where: Where | None, thorough: bool | int
    ) -> Iterator[Ranking]:
        query, asked = pair
        count = CHECKED if thorough is True else int(thorough)
        if top < 1 or count < 0:
            raise InputError("top must be at least 1, and thorough at least 0")
        if query.like is not None:
            chooser = self._chooser
            row = chooser.items.rows_of(np.array([_number_of(chooser, query.like, None)]))
            asked.picture = chooser.items.views(row).vectors
        elif query.image is not None:
            asked.picture = self.model.encode_picture(query.image)
        quick = self._quick(asked, max(top, count, WATCHED), where)
        if not (count and quick.understood and quick.understood.checkable):
            yield quick
            return
        yield quick._replace(to_check=min(count, len(set(quick.items.rows_of(quick.numbers)))))
        from crossground.serving.search.thorough import checked_in_turn

        yield from checked_in_turn(self.model, quick, count, query.has_picture)

    def _quick(self, asked: Asked, top: int, where: Where | None) -> Ranking:
        """Ranks the items, and again if the file of a good one is gone or has been edited."""
        chooser, may_refresh = self._chooser, self._is_read
        usable = chooser.usable(where)
        for turn in itertools.count(1):
            ranking, items = _ranked(chooser, asked, usable, top), chooser.items
            best = ranking.numbers[ranking.order()[:top]]
            is_gone, is_edited = items.changes(items.rows_of(best))
            if is_edited.any() and may_refresh and self._refreshing.acquire(blocking=False):
                try:
                    items.distrust(items.rows_of(best[is_edited]))
                    self.refresh()
                finally:
                    self._refreshing.release()
                chooser, may_refresh = self._chooser, False
                usable = chooser.usable(where)
            elif is_gone.any():  # a whole album may be gone, so all the candidates are looked for
                usable &= turn < SHORTLISTS
                usable[ranking.numbers] = ~items.changes(items.rows_of(ranking.numbers))[0]
            else:
                break
        return ranking


def _ranked(chooser: Chooser, asked: Asked, usable: np.ndarray, top: int) -> Ranking:
    items, understood = chooser.items, asked.understood
    if not usable.any() or (understood is None and asked.picture is None):
        numbers = np.flatnonzero(usable)[: 4 * top]
        blank = np.zeros(len(numbers))
        return Ranking(items, numbers, blank, np.full(len(numbers), MATCH), {}, understood)
    numbers, candidates = chooser.choose(usable, asked.direction, top)
    places = np.searchsorted(candidates.rows, items.rows_of(numbers))
    allowed = np.isin(np.arange(len(candidates.rows)), places)
    if items.modality == "texts":
        scored = asked.scored_texts(candidates.views, allowed, candidates.ranker("i2t"))
    else:
        by_text = candidates.ranker("t2i") if understood else None
        by_picture = None if asked.picture is None else candidates.ranker(None)
        scored = asked.scored(candidates.views, allowed, by_text, by_picture)
    fits = {name: fit[places] for name, fit in scored.fits.items()}
    return Ranking(items, numbers, scored.scores[places], scored.verdicts[places], fits, understood)


def _number_of(chooser: Chooser, key: str, where: Where | None) -> int:
    items, usable = chooser.items, chooser.usable(where)
    for number in items.numbers_of(key):
        if usable[number] and not items.changes(items.rows_of(np.array([number])))[0][0]:
            return number
    raise UnknownItem(f"{items.title}: has no item '{key[:200]}'")


def check_query(query: Query, top: int) -> None:
    if not (query.has_words or query.has_picture) or top < 1:
        raise InputError("give a text or an image, and a top of at least 1")


def caption_of(hit: Hit, length: int) -> str:
    """A few words from the row of a table, to show beside its picture."""
    cells = {header(name): cell for name, cell in hit.columns.items()}
    named = next((cells[name] for name in CAPTION_COLUMNS if name in cells), "")
    is_shown = hit.text in hit.columns.values()  # a server may hold columns back
    text = named or (is_shown and hit.text) or cells.get("description", "")
    return "" if text == hit.content else text[: length - 1] + "…" if len(text) > length else text
