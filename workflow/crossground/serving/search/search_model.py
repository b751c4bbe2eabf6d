"""The model that answers a search: a pretrained one as it is, or one that a run exported."""

import threading
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np

from crossground.encoders.protocols import TextEncoder
from crossground.encoders.stored import image_vectors
from crossground.encoders.towers import family_of
from crossground.errors import InputError
from crossground.numerics.lengths import unit
from crossground.retrieval.ranker import Ranker
from crossground.serving.models.folder import ModelFolder
from crossground.serving.models.opening import open_model
from crossground.serving.models.pretrained import DEFAULT_MODEL, is_exported
from crossground.serving.search.quick_start import quick_start
from crossground.serving.search.relevance import cut_off, margins
from crossground.serving.search.zero_shot import zero_shot_ranker

if TYPE_CHECKING:
    from crossground.serving.models.ranking import ExportedRanking


class SearchModel:
    """Encodes pictures and texts, and knows how they are ranked.

    Attributes:
        name: The model as it is shown to readers.
        folder: The exported model; None for a zero-shot one.
        images, texts: The two encoders.
    """

    def __init__(
        self, model: str | Path | None, device: str, store: Path, matcher: str | None
    ) -> None:
        self.folder: ModelFolder | None = None
        self._exported: ExportedRanking | None = None
        self.loading = threading.RLock()  # two threads must not import torch at once
        self._texts: tuple[TextEncoder, np.ndarray | None] | None = None
        if matcher and not (model and is_exported(Path(model))):  # before any download
            raise InputError("a matcher can be chosen only for a model that a run exported")
        opened = open_model(model, "retrieval", device, store, DEFAULT_MODEL, family_of)
        if isinstance(opened, ModelFolder):
            from crossground.serving.models import ranking  # a zero-shot search needs no matcher

            self.folder = opened
            self.images = opened.recipe("images", store)
            self.texts = opened.recipe("texts", store)
            self._exported = ranking.ExportedRanking(opened, matcher)
            self.name = f"{model} ({self._exported.name})"
        else:
            self.images = opened.recipe("images", "dual", store)
            self.texts = opened.recipe("texts", "dual", store)
            self.name = opened.name

    def text_encoder(self) -> tuple[TextEncoder, np.ndarray | None]:
        """The text encoder; and the rival words' vectors, if texts and images share a space."""
        if self._texts is None:
            with self.loading:
                if self._texts is None and self.texts.record.exportable:
                    encoder, rivals = quick_start(self.texts)
                    is_shared = self.texts.files == self.images.files
                    self._texts = encoder, unit(rivals) if is_shared else None
                self._texts = self._texts or (self.texts.encoder, None)
        return self._texts

    def encode_texts(self, texts: Sequence[str]) -> np.ndarray:
        return self.text_encoder()[0].encode(texts)

    def encode_picture(self, picture: str | Path | bytes) -> np.ndarray:
        """A picture's vector, as 1 x d. A file's is kept in the store, but not that of bytes."""
        if not isinstance(picture, bytes):
            return image_vectors(self.images, [picture], 1)
        (row,) = self.encode_files([("The picture", picture)], 1)
        if isinstance(row, InputError):
            raise row
        return row[None]

    def encode_files(
        self, files: Iterable[tuple[str, bytes]], batch_size: int
    ) -> Iterator[np.ndarray | InputError]:
        with self.loading:
            from crossground.encoders.image_extraction import ImageFile, rows_or_faults

            recipe, encoder = self.images, self.images.encoder
        listed = (ImageFile(*file) for file in files)
        return rows_or_faults(encoder, listed, recipe.device, batch_size, recipe.precision)

    def ranker(
        self, items: np.ndarray, direction: str | None, captions: Sequence[tuple[int, str]]
    ) -> Ranker:
        """The ranker of some items' vectors.

        Args:
            direction: `t2i` or `i2t`; None if pictures are compared with pictures.
            captions: Texts that describe the pictures, each with its picture's row in `items`.
        """
        with self.loading:
            if self._exported:
                return self._exported.ranker(items, direction)
            return zero_shot_ranker(self.texts, items, direction, captions)

    def knows(self, text: str) -> bool:
        return bool(getattr(self.text_encoder()[0], "knows", bool)(text))

    def fit_together(self, texts: np.ndarray, pictures: np.ndarray) -> np.ndarray:
        """Whether each text describes its picture. One of the two may be a single row. Without a
        shared space there is no telling, and all do."""
        rivals = self.text_encoder()[1] if self.texts.record.exportable else None
        if rivals is None:
            return np.ones(max(len(texts), len(pictures)), bool)
        texts, pictures = unit(texts), unit(pictures)
        found = margins((texts * pictures).sum(axis=1), pictures, rivals)
        return found >= cut_off(getattr(self.texts.settings, "model", ""))
