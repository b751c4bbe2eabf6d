"""Searches with an exported retrieval model."""

from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np

from crossground.data.file_names import IMAGE_SUFFIXES
from crossground.data.images import checked_size
from crossground.encoders.recipe import Recipe
from crossground.encoders.stored import image_vectors
from crossground.errors import Faults, InputError
from crossground.retrieval.matchers.base import load_matcher, unit
from crossground.serving.folder import ModelFolder
from crossground.store.arrays import read_arrays
from crossground.store.place import is_writable, store_folder
from crossground.store.tables import read_table

BATCH = 8


@dataclass
class Hit:
    """`content` is an image's path or a text. New images have no `label`."""

    id: str
    label: str | None
    content: str
    score: float


class Searcher:
    """Ranks the run's gallery, or a folder of new images. It reads no gallery label."""

    def __init__(
        self, model: str | Path, device: str = "auto", feature_store: str | Path | None = None
    ) -> None:
        self._store = store_folder(feature_store)
        self._folder = ModelFolder(model, "retrieval", device)
        self._matcher = load_matcher(self._folder.path / "matcher.safetensors")

    def search(
        self,
        text: str | None = None,
        *,
        image: str | Path | None = None,
        folder: str | Path | None = None,
        top: int = 10,
    ) -> list[Hit]:
        """A text finds images. An image finds gallery texts, or similar images in `folder`."""
        if (image is None) == (not text or not text.strip()) or top < 1:
            raise InputError("give either a text or an image, and a top of at least 1")
        query = self._encode_images([Path(image)]) if image else self._texts.encoder.encode([text])
        items: list[tuple[str, str | None, str]]
        if folder is None:
            modality = "texts" if image else "images"
            gallery = read_table(self._folder.path / "gallery.parquet").query(
                "modality == @modality"
            )
            items = list(zip(gallery["id"], gallery["label"], gallery["content"], strict=True))
            vectors = read_arrays(self._folder.path / "gallery.safetensors")[0][modality]
        else:
            paths = _images_in(Path(folder))
            items = [(path.relative_to(folder).as_posix(), None, str(path)) for path in paths]
            vectors = self._encode_images(paths)
        if image and folder is not None:
            asked, searched = (unit(self._matcher.embed(own, "images")) for own in (query, vectors))
            scores = (1 + searched @ asked[0]) / 2
        else:
            scores = self._matcher.similarity(query, vectors, "i2t" if image else "t2i")[0]
        scored = zip(items, scores.tolist(), strict=True)
        hits = [Hit(key, label, content, score) for (key, label, content), score in scored]
        hits = sorted(hits, key=lambda hit: -hit.score)[:top]
        if folder is None and image is None:
            hits = [replace(hit, content=self._folder.image_path(hit.content)) for hit in hits]
        return hits

    @cached_property
    def _texts(self) -> Recipe:
        return self._folder.recipe("texts")

    @cached_property
    def _images(self) -> Recipe:
        if not is_writable(self._store):  # as in a container with a read-only home
            self._scratch = TemporaryDirectory()
            self._store = Path(self._scratch.name)
        return self._folder.recipe("images", self._store)

    def _encode_images(self, paths: list[Path]) -> np.ndarray:
        faults = Faults("The search")
        for path in paths:
            try:
                checked_size(path)
            except InputError as error:
                faults.add("image", str(error))
        faults.raise_any()
        return image_vectors(self._images, paths, BATCH)


def _images_in(folder: Path) -> list[Path]:
    found = (path for path in folder.rglob("*") if path.suffix.lower() in IMAGE_SUFFIXES)
    if not (paths := sorted(path for path in found if not path.name.startswith("."))):
        raise InputError(f"{folder}: not a folder with images ({' '.join(IMAGE_SUFFIXES)})")
    return paths
