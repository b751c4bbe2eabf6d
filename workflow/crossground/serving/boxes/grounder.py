"""Localizes a caption's phrases."""

import re
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np
import torch
from scipy.special import expit

from crossground.data.boxes import enclose
from crossground.data.pictures.images import checked_size
from crossground.data.scenes import MAX_PHRASES
from crossground.encoders.stored import Picture
from crossground.errors import InputError
from crossground.localization import presence
from crossground.localization.detection.instances import several
from crossground.localization.detection.queries import name_queries
from crossground.localization.examples import Example, Sentence
from crossground.localization.inference import choose_boxes, zero_shot
from crossground.localization.language.noun_phrases import count_in, find_noun_phrases, one_of
from crossground.localization.language.phrase_finder import find_phrases
from crossground.localization.language.relations import find_relations
from crossground.localization.models.base import Scored, load_localizer
from crossground.localization.solvers.exact import BudgetedSolver
from crossground.localization.solvers.problem import UNMATCHED, Solver, solve_problem
from crossground.serving.boxes.box_model import BoxModel
from crossground.serving.boxes.labeller import Labeller
from crossground.serving.search.relevance import RIVALS
from crossground.store.arrays import array_notes, read_arrays
from crossground.store.namespace import read_entries
from crossground.store.place import store_folder

MARKED = re.compile(r"\[([^\[\]]*[^\[\]\s][^\[\]]*)\]")
NO_CHOICE = 1e4  # further below a score than any relation can make up
USUAL_NAMES = RIVALS[::8]  # a spread of everyday things
Box = tuple[int, ...]


@dataclass
class Grounding:
    """One phrase of a caption. A box is (x1, y1, x2, y2), 0-based and inclusive, in the upright
    image's pixels.

    Attributes:
        start, end: The phrase is these characters of the caption without its brackets.
        box: Around all that the phrase names. An absent phrase has its least bad one.
        score: It compares one phrase's boxes, and is no probability.
        present: False if the picture does not seem to show it.
        confidence: The chance that it does; None if the model cannot tell.
        instances: A box for each thing that a plural names; else `box`; and none if it is absent.
        proven: False if the search for the caption's best matching was cut short.
    """

    phrase: str
    start: int
    end: int
    box: Box
    score: float
    present: bool = True
    confidence: float | None = None
    instances: list[Box] = field(default_factory=list)
    proven: bool = True


class Grounder:
    """Puts a box on each phrase of a caption.

    Args:
        model: A folder that a run exported to `results/<name>/models/localization/`; or an OWL-ViT
            model, as a folder or a Hugging Face name. By default, a pretrained OWL-ViT, which is
            fetched on first use.
        device: `auto`, `cpu`, `cuda` or `mps`.
        feature_store: Where the pictures' vectors are kept, if not in the default store.
    """

    def __init__(
        self,
        model: str | Path | None = None,
        device: str = "auto",
        feature_store: str | Path | None = None,
    ) -> None:
        self._model = own = BoxModel(model, device, store_folder(feature_store))
        weights = own.file("localizer")
        finder = own.file("phrase_finder")
        if own.folder and not weights and not own.folder.notes.get("detects"):
            raise InputError(f"{model}: it lacks localizer.safetensors")
        self._localizer = load_localizer(weights) if weights else None
        self._labeller = Labeller(own) if own.folder and not weights else None
        self._notes = array_notes(weights) if weights else {}
        tagger, notes = read_arrays(finder) if finder else ({}, {})
        better = notes.get("validation_f1", 0) >= notes.get("patterns_f1", 0)
        self._tagger = tagger.get("weights") if better else None

    @property
    def name(self) -> str:
        """The model that answers."""
        return self._model.name

    def ground(self, image: str | Path, caption: str) -> list[Grounding]:
        """A box for each phrase. Put [brackets] around phrases to choose them yourself."""
        text, spans = self._phrases_of(caption)
        picture = Picture(str(image), checked_size(image), str(image))
        (entry,) = read_entries(self._model.encode([picture]))
        # Rounded as the workflow stores them, so that both give the same boxes.
        vectors = self._model.phrases.encoder.encode([text], [spans]).astype(np.float16)
        sentence = Sentence(
            0,
            vectors.astype(np.float32),
            find_relations(text, spans),
            np.arange(len(spans)),
            texts=[text[start:end] for start, end in spans],
        )
        example = Example(
            "", picture.size, entry["boxes"], entry["vectors"], [sentence], len(entry["boxes"])
        )
        matched = self._matched(example, solver := BudgetedSolver())
        found = [
            Grounding(text[start:end], start, end, *own, proven=solver.proven)
            for (start, end), own in zip(spans, matched, strict=True)
        ]
        for own in found:
            self._add_instances(own, example)
        return found

    def _matched(
        self, example: Example, solver: Solver
    ) -> list[tuple[Box, float, bool, float | None]]:
        """Each phrase's box, score, presence and confidence."""
        model, (sentence,) = self._localizer, example.sentences
        with torch.inference_mode():
            scored: Scored = (model.score(example) if model else zero_shot(example))[0]
        strength, weights = model.relation_weight if model else 0, scored.problem.weights
        boxes, scores = choose_boxes(sentence, scored, strength, solver)
        present, chances = np.ones(len(boxes), bool), [None] * len(boxes)
        if judge := self._presence(example):
            odds = judge.log_odds(model, example)
            # "No region" scores as much below a phrase's best one as that lies above the cut.
            absent = weights.max(axis=1) - odds / judge.slope
            if model:  # where all are present, this is then the matching that was validated
                absent[odds >= 0] = weights.min() - NO_CHOICE
            chosen = solve_problem(scored.problem.scaled(strength), solver, absent)
            # Two phrases may name one thing, so losing its region does not make a phrase absent.
            present, chances = odds >= 0, expit(odds).tolist()
            placed = np.flatnonzero(chosen != UNMATCHED)
            boxes[placed] = scored.boxes[placed, chosen[placed]]
            scores[placed] = weights[placed, chosen[placed]]
            shared = np.flatnonzero(present & (chosen == UNMATCHED))
            best = weights[shared].argmax(axis=1)
            boxes[shared], scores[shared] = scored.boxes[shared, best], weights[shared, best]
        return list(
            zip(map(tuple, boxes.tolist()), scores.tolist(), present.tolist(), chances, strict=True)
        )

    def _presence(self, example: Example) -> presence.Presence | None:
        """What training fitted. A detector with no such note gets the pretrained one's."""
        if "presence" in self._notes:
            return self._notes["presence"] and presence.Presence(*self._notes["presence"])
        if not self._model.is_detector:
            return None
        usual = name_queries(self._model.phrases, USUAL_NAMES, example.vectors.shape[1])
        return presence.PRETRAINED._replace(usual=usual.mean(axis=0).tolist())

    def _add_instances(self, found: Grounding, example: Example) -> None:
        count = count_in(found.phrase)
        if self._labeller and (name := self._labeller.class_named(found.phrase)):
            (boxes,) = self._labeller.boxes(example.boxes, example.vectors, example.size, [name], 0)
            found.confidence, found.present = boxes[0].score, boxes[0].score >= 0.5
            kept = [own.box for own in boxes if own.score >= 0.5]
            found.instances = kept if found.phrase.lower() == name.lower() else kept[:count]
            found.box = tuple(enclose(np.array(found.instances or [boxes[0].box])).tolist())
        elif found.present and count != 1 and self._model.is_detector:
            vectors = example.vectors[:-1]
            (query,) = name_queries(self._model.phrases, [one_of(found.phrase)], vectors.shape[1])
            instances = example.boxes[several(example.boxes[:-1], vectors @ query, count)]
            found.instances = list(map(tuple, instances.tolist()))
            found.box = found.box if self._localizer else tuple(enclose(instances).tolist())
        elif found.present:
            found.instances = [found.box]

    def _phrases_of(self, caption: str) -> tuple[str, list[tuple[int, int]]]:
        marked = enumerate(MARKED.finditer(caption))
        spans = [(match.start() - 2 * n, match.end() - 2 * n - 2) for n, match in marked]
        text = MARKED.sub(r"\1", caption)
        if not spans and self._tagger is not None:
            spans = find_phrases(text, self._tagger)
        spans = spans or find_noun_phrases(text)
        if not spans and len(text.split()) == 1:  # a word that could be a verb, as "sink"
            spans = [own.span() for own in re.finditer(r"\S+", text)]
        if not spans:
            raise InputError(f"found no phrase in '{caption}'; mark them, as in '[a dog] runs'")
        if len(spans) > MAX_PHRASES:
            raise InputError(f"the caption has {len(spans)} phrases; the limit is {MAX_PHRASES}")
        return text, spans
