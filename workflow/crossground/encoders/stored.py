"""Each role's items through the feature store: what their keys are, and how misses are encoded.

torch is imported only once something is missing.
"""

from collections import deque
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import ExitStack
from itertools import chain, groupby
from operator import itemgetter
from pathlib import Path
from typing import NamedTuple, TypeVar

import numpy as np

from crossground.data.pictures.images import load_image
from crossground.data.pictures.picture_files import picture_digest
from crossground.encoders.image_extraction import Encoded, ImageFile, encoded_or_faults
from crossground.encoders.recipe import Recipe
from crossground.encoders.spreading import spread
from crossground.encoders.windows import window_entry, window_store
from crossground.errors import InputError
from crossground.store.arrays import Arrays
from crossground.store.digests import bytes_digest, digest
from crossground.store.namespace import Namespace, read_entries
from crossground.store.shards import Place

# Items for one call of an encoder: enough to batch well, and few enough to store every minute.
TEXT_BLOCK, PHRASE_BLOCK = 128, 512
BLOCK_CHARACTERS = 8000  # a long text is many chunks, and progress shows only between blocks

T = TypeVar("T")


class Picture(NamedTuple):
    """An image as a proposer or region encoder reads it. Boxes past `proposed` are true ones."""

    path: str
    size: tuple[int, int]
    image_id: str = ""
    boxes: np.ndarray = np.empty((0, 4), np.int32)
    proposed: int = 0


class Phrase(NamedTuple):
    sentence: str
    start: int
    end: int


class _Product(NamedTuple):
    """Something that a pass of the image encoder gives, and where it is kept."""

    namespace: Namespace
    make: Callable[[Encoded], Arrays]


def image_vectors(
    recipe: Recipe,
    paths: Sequence[str | Path],
    batch_size: int,
    ahead: Iterable[str | Path] = (),
) -> np.ndarray:
    """Returns n x d vectors, and encodes only the pictures that the store lacks."""
    wanted = _vector_product(recipe)
    return _matrix(_fill_pictures(recipe, paths, batch_size, wanted, ahead))


def token_places(recipe: Recipe, paths: Sequence[str | Path], batch_size: int) -> list[Place]:
    """Stores each picture's T x d `tokens` in float16, and returns where they are.

    Only the pictures that the store lacks are encoded. The same pass stores their vectors and their
    `middle_vectors`, so call this before those are needed. The recipe must have a `pooling_head`.
    """

    def entry(encoded: Encoded) -> Arrays:
        return {"tokens": np.asarray(encoded.tokens, np.float16)}

    tokens = _Product(recipe.beside("tokens"), entry)
    return _fill_pictures(recipe, paths, batch_size, tokens, also=[_middle_product(recipe)])


def stored_middle_vectors(
    recipe: Recipe, paths: Sequence[str | Path], batch_size: int
) -> np.ndarray:
    """Returns the pictures' n x d `middle_vectors`. The recipe must have a `pooling_head`."""
    return _matrix(_fill_pictures(recipe, paths, batch_size, _middle_product(recipe)))


def store_pictures(recipe: Recipe, files: Iterable[tuple[str, bytes]], batch_size: int) -> None:
    """Stores what a search needs of each file, given as its name and content, for a later use.

    A file that is no picture is passed over.
    """
    products = _usual_products(recipe)
    finders = [product.namespace.finder() for product in products]
    waiting: deque[tuple[str, list[Place | None]]] = deque()
    seen: set[str] = set()

    def missing() -> Iterator[ImageFile]:
        for name, content in files:
            key = bytes_digest(content)
            places = [find(key) for find in finders]
            if all(places) or key in seen:
                recipe.namespace.reused += 1
                continue
            seen.add(key)
            waiting.append((key, places))
            yield ImageFile(name, content)

    if (first := next(lacking := missing(), None)) is None:
        return  # so no model is loaded
    passes = encoded_or_faults(
        recipe.encoder, chain([first], lacking), recipe.device, batch_size, recipe.precision
    )
    with ExitStack() as stack:
        adders = [stack.enter_context(product.namespace.adding({})) for product in products]
        for encoded in passes:
            key, places = waiting.popleft()
            for product, place, add in zip(products, places, adders, strict=True):
                if not place and not isinstance(encoded, InputError):
                    add(key, product.make(encoded))


def text_vectors(recipe: Recipe, texts: Sequence[str], ahead: Iterable[str] = ()) -> np.ndarray:
    def encode(missing: list[str]) -> Iterator[Arrays]:
        for block in _text_blocks(missing):
            yield from ({"vectors": row[None]} for row in recipe.encoder.encode(block))

    _spread(recipe, texts, digest)
    return _matrix(_fill(recipe.namespace, texts, digest, encode, ahead))


def proposal_boxes(recipe: Recipe, pictures: Sequence[Picture]) -> list[np.ndarray]:
    def key(picture: Picture) -> str:
        known_as = picture.image_id if recipe.record.reads_id else None
        return digest(_image_key(picture.path), picture.size, known_as)

    def encode(missing: list[Picture]) -> Iterator[Arrays]:
        for picture in missing:
            yield {
                "boxes": recipe.encoder.propose(
                    load_image(picture.path, picture.size), picture.image_id
                )
            }

    places = _fill(recipe.namespace, pictures, key, encode, rechecked=True)
    return [entry["boxes"] for entry in read_entries(places)]


def region_places(
    recipe: Recipe,
    pictures: Sequence[Picture],
    batch_size: int,
    ahead: Iterable[Picture] = (),
) -> list[Place]:
    """Encodes the regions that the store lacks, and returns where each picture's are.

    Each entry has `boxes`, their `vectors`, and which of them are `annotated`.
    """

    def key(picture: Picture) -> str:
        boxes = picture.boxes.tolist()
        return digest(_image_key(picture.path), picture.size, boxes, picture.proposed)

    def encode(missing: list[Picture]) -> Iterator[Arrays]:
        from crossground.encoders.region_extraction import Request, encode_regions

        requests = [Request(picture.path, picture.size, picture.boxes) for picture in missing]
        found = encode_regions(
            recipe.encoder, requests, recipe.device, batch_size, recipe.precision
        )
        for picture, (boxes, vectors) in zip(missing, found, strict=True):
            annotated = np.arange(len(boxes)) >= len(boxes) - len(picture.boxes) + picture.proposed
            yield {"boxes": boxes, "vectors": vectors, "annotated": annotated}

    _spread(recipe, pictures, key)
    return _fill(recipe.namespace, pictures, key, encode, ahead, rechecked=True)


def phrase_places(recipe: Recipe, phrases: Sequence[Phrase]) -> list[Place]:
    def encode(missing: list[Phrase]) -> Iterator[Arrays]:
        marked = [
            (sentence, [(phrase.start, phrase.end) for phrase in of_sentence])
            for sentence, of_sentence in groupby(missing, lambda phrase: phrase.sentence)
        ]
        for start in range(0, len(marked), PHRASE_BLOCK):
            rows = recipe.encoder.encode(*zip(*marked[start : start + PHRASE_BLOCK], strict=True))
            yield from ({"vectors": row[None]} for row in rows.astype(np.float16))

    return _fill(recipe.namespace, phrases, digest, encode)


def _text_blocks(texts: Sequence[str]) -> Iterator[Sequence[str]]:
    start = characters = 0
    for stop, text in enumerate(texts, 1):
        characters += len(text)
        if characters >= BLOCK_CHARACTERS or stop in (start + TEXT_BLOCK, len(texts)):
            yield texts[start:stop]
            start, characters = stop, 0


def _vector_product(recipe: Recipe) -> _Product:
    return _Product(recipe.namespace, lambda encoded: {"vectors": encoded.vector[None]})


def _middle_product(recipe: Recipe) -> _Product:
    def entry(encoded: Encoded) -> Arrays:
        return {"vectors": np.asarray(encoded.middle)[None]}

    return _Product(recipe.beside("middle"), entry)


def _usual_products(recipe: Recipe) -> list[_Product]:
    """Returns what every pass stores: the vectors, and the windows if the model has any."""
    if not (head := recipe.pooling_head):
        return [_vector_product(recipe)]

    def windows(encoded: Encoded) -> Arrays:
        return window_entry(head, np.asarray(encoded.tokens))

    return [_vector_product(recipe), _Product(window_store(recipe), windows)]


def _spread(recipe: Recipe, items: Sequence[T], key: Callable[[T], str]) -> None:
    def missing() -> list[T]:
        keyed = {key(item): item for item in items}
        found = recipe.namespace.find(keyed, checked=False)
        return [item for item_key, item in keyed.items() if item_key not in found]

    spread(recipe, len(items), missing)


def _fill_pictures(
    recipe: Recipe,
    paths: Sequence[str | Path],
    batch_size: int,
    wanted: _Product,
    ahead: Iterable[str | Path] = (),
    also: Sequence[_Product] = (),
) -> list[Place]:
    """Makes the `wanted` entries that are missing.

    The same pass stores the `also` entries, and the vectors and the windows, so that a later search
    encodes nothing.
    """

    def encode(missing: list[tuple[str, str | Path]]) -> Iterator[Arrays]:
        usual = [*_usual_products(recipe), *also]
        others = [other for other in usual if other.namespace.folder != wanted.namespace.folder]
        held = [other.namespace.find({key for key, _ in missing}) for other in others]
        files = (ImageFile(path) for _, path in missing)
        passes = encoded_or_faults(
            recipe.encoder, files, recipe.device, batch_size, recipe.precision
        )
        with ExitStack() as stack:
            adders = [stack.enter_context(other.namespace.adding({})) for other in others]
            for (key, path), encoded in zip(missing, passes, strict=True):
                if isinstance(encoded, InputError):
                    raise encoded
                _check_unchanged(path, key, _image_key)
                for other, found, add in zip(others, held, adders, strict=True):
                    if key not in found:
                        add(key, other.make(encoded))
                yield wanted.make(encoded)

    # Each file is hashed here, and once more after its pass, before any product is stored.
    keyed, keyed_ahead = (((_image_key(path), path) for path in some) for some in (paths, ahead))
    return _fill(wanted.namespace, list(keyed), itemgetter(0), encode, keyed_ahead)


def _fill(
    namespace: Namespace,
    items: Sequence[T],
    key: Callable[[T], str],
    encode: Callable[[list[T]], Iterable[Arrays]],
    ahead: Iterable[T] = (),
    rechecked: bool = False,
) -> list[Place]:
    """Encodes the items that the store lacks, and returns where each item's entry is.

    With `rechecked`, a file that changed while it was encoded is not stored as the old one.
    """

    def keyed(these: Iterable[T]) -> dict[str, tuple[str, T]]:
        return {item_key: (item_key, item) for item in these for item_key in [key(item)]}

    def checked(missing: list[tuple[str, T]]) -> Iterator[Arrays]:
        entries = encode([item for _, item in missing])
        for (before, item), entry in zip(missing, entries, strict=True):
            if rechecked:
                _check_unchanged(item, before, key)
            yield entry

    keys = list(map(key, items))
    wanted = {item_key: (item_key, item) for item_key, item in zip(keys, items, strict=True)}
    places = namespace.fill(wanted, checked, lambda: keyed(ahead))
    return [places[item_key] for item_key in keys]


def _check_unchanged(item: T, before: str, key: Callable[[T], str]) -> None:
    if key(item) != before:
        raise InputError(f"{getattr(item, 'path', item)}: changed while it was read")


def _image_key(path: str | Path) -> str:
    try:
        return picture_digest(path)
    except OSError as error:
        raise InputError(f"{path}: not a readable image ({error.strerror})") from None


def _matrix(places: Sequence[Place]) -> np.ndarray:
    rows = [entry["vectors"] for entry in read_entries(places)]
    return np.vstack(rows) if rows else np.empty((0, 0), np.float32)
