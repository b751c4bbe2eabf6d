"""Localizes a caption's phrases with an exported model."""

import re
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import numpy as np
import torch

from crossground.data.images import load_image
from crossground.data.scenes import MAX_PHRASES
from crossground.encoders.region_extraction import NO_BOXES, Request, encode_regions
from crossground.errors import InputError
from crossground.localization.examples import Example, Sentence
from crossground.localization.inference import choose_boxes
from crossground.localization.language.phrase_finder import find_phrases
from crossground.localization.language.relations import find_relations
from crossground.localization.models.base import load_localizer
from crossground.localization.solvers.exact import solve_exactly
from crossground.serving.folder import ModelFolder
from crossground.store.arrays import read_arrays

MARKED = re.compile(r"\[([^\[\]]*[^\[\]\s][^\[\]]*)\]")


@dataclass
class Grounding:
    """The phrase is characters [start, end) of the caption without its brackets. The box is
    (x1, y1, x2, y2), 0-based and inclusive, in the upright image's pixels."""

    phrase: str
    start: int
    end: int
    box: tuple[int, ...]
    score: float


class Grounder:
    """Puts a box on each phrase of a caption.

    Args:
        model: A folder that a run exported to `results/<name>/models/localization/`.
        device: `auto`, `cpu`, `cuda` or `mps`.
    """

    def __init__(self, model: str | Path, device: str = "auto") -> None:
        folder = ModelFolder(model, "localization", device)
        self._localizer = load_localizer(folder.path / "localizer.safetensors")
        self._finder = read_arrays(folder.path / "phrase_finder.safetensors")[0]["weights"]
        proposes = "proposals" in folder.notes["encoders"]
        self._proposer = folder.recipe("proposals").encoder if proposes else None
        regions, self._phrases = folder.recipe("regions"), folder.recipe("phrases").encoder
        self._encode_regions = partial(
            encode_regions,
            regions.encoder,
            device=regions.device,
            batch_size=1,
            precision=regions.precision,
        )

    def ground(self, image: str | Path, caption: str) -> list[Grounding]:
        """A box for each phrase. Put [brackets] around phrases to choose them yourself."""
        text, spans = self._phrases_of(caption)
        picture = load_image(image)
        proposed = self._proposer.propose(picture, str(image)) if self._proposer else NO_BOXES
        request = Request(image, picture.size, proposed)
        boxes, vectors = next(self._encode_regions([request]))
        # Rounded as the workflow stores them, so that both give the same boxes.
        phrases = self._phrases.encode([text], [spans]).astype(np.float16).astype(np.float32)
        sentence = Sentence(0, phrases, find_relations(text, spans), np.arange(len(spans)))
        with torch.inference_mode():
            scored = self._localizer.score(
                Example("", picture.size, boxes, vectors, [sentence], len(boxes))
            )[0]
        chosen, scores = choose_boxes(
            sentence, scored, self._localizer.relation_weight, solve_exactly
        )
        return [
            Grounding(text[start:end], start, end, tuple(box.tolist()), float(score))
            for (start, end), box, score in zip(spans, chosen, scores, strict=True)
        ]

    def _phrases_of(self, caption: str) -> tuple[str, list[tuple[int, int]]]:
        marked = enumerate(MARKED.finditer(caption))
        spans = [(match.start() - 2 * n, match.end() - 2 * n - 2) for n, match in marked]
        text = MARKED.sub(r"\1", caption)
        spans = spans or find_phrases(text, self._finder)
        if not spans:
            raise InputError(f"found no phrase in '{caption}'; mark them, as in '[a dog] runs'")
        if len(spans) > MAX_PHRASES:
            raise InputError(f"the caption has {len(spans)} phrases; the limit is {MAX_PHRASES}")
        return text, spans
