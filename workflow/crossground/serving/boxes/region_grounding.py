"""Places a caption's phrases on a picture's stored regions, with a localizer or zero-shot."""

from functools import cached_property

import numpy as np
import torch
from scipy.special import expit

from crossground.data.boxes import enclose
from crossground.encoders.detectors.base import FOUND
from crossground.encoders.protocols import Spans
from crossground.encoders.second_opinion import SecondOpinion
from crossground.encoders.stored import Picture
from crossground.errors import InputError, show_notice
from crossground.localization.detection.instances import several
from crossground.localization.examples import Example, Sentence
from crossground.localization.inference import choose_boxes, zero_shot
from crossground.localization.language.noun_phrases import count_in, one_of
from crossground.localization.language.relations import find_relations
from crossground.localization.models.base import Scored, load_localizer
from crossground.localization.opinions import region_opinions
from crossground.localization.presence import Presence
from crossground.localization.solvers.exact import BudgetedSolver
from crossground.localization.solvers.problem import UNMATCHED, Solver, solve_problem
from crossground.serving.boxes.box_model import open_second_opinion
from crossground.serving.boxes.found import Box, Grounding, verdict_of
from crossground.serving.boxes.region_model import RegionModel
from crossground.store.arrays import array_notes

NO_CHOICE = 1e4  # further below a score than any relation can make up


class RegionGrounding:
    """Matches phrases to regions, judges which are present, and finds each plural's instances."""

    def __init__(self, model: RegionModel) -> None:
        self._model = model
        weights = model.file("localizer")
        if model.folder and not weights and not model.head:
            raise InputError(f"{model.name}: it lacks localizer.safetensors")
        self._localizer = load_localizer(weights) if weights else None
        self._notes = array_notes(weights) if weights else {}

    def __call__(self, picture: Picture, text: str, spans: Spans, keep: bool) -> list[Grounding]:
        boxes, regions = self._model.regions_of(picture, keep)
        # Rounded as the workflow stores them, so that both give the same boxes.
        vectors = self._model.phrases.encoder.encode([text], [spans]).astype(np.float16)
        sentence = Sentence(
            0,
            vectors.astype(np.float32),
            find_relations(text, spans),
            np.arange(len(spans)),
            texts=[text[start:end] for start, end in spans],
        )
        example = Example("", picture.size, boxes, regions, [sentence], len(boxes))
        opinions = self.consult(picture.path, example, keep)
        matched = self._matched(example, opinions, solver := BudgetedSolver())
        found = [
            Grounding(text[start:end], start, end, *match, proven=solver.proven)
            for (start, end), match in zip(spans, matched, strict=True)
        ]
        for grounding in found:
            self._add_instances(grounding, example)
            if grounding.confidence is not None:
                grounding.verdict = verdict_of(grounding.confidence)
        return found

    def _matched(
        self, example: Example, opinions: np.ndarray | float, solver: Solver
    ) -> list[tuple[Box, float, bool, float | None]]:
        """Returns each phrase's box, score, presence and confidence."""
        model, (sentence,) = self._localizer, example.sentences
        with torch.inference_mode():
            scored: Scored = (model.score(example) if model else zero_shot(example))[0]
        strength, weights = model.relation_weight if model else 0, scored.problem.weights
        boxes, scores = choose_boxes(sentence, scored, strength, solver)
        present, chances = np.ones(len(boxes), bool), [None] * len(boxes)
        if judge := self.presence(example.vectors.shape[1]):
            odds = judge.log_odds(model, example, opinions)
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

    def presence(self, width: int) -> Presence | None:
        """Returns what training fitted, or else the detector's zero-shot calibration."""
        if "presence" in self._notes:
            return self._notes["presence"] and Presence(*self._notes["presence"])
        detector = self._model.detector
        if not detector or not detector.presence:
            return None
        usual = self._model.queries(detector.usual_names, width).mean(axis=0).tolist()
        if self._second and (fitted := detector.second_opinion):
            return Presence(fitted.slope, fitted.cut, usual, fitted.weight)
        return Presence(*detector.presence, usual)

    def consult(self, path: str, example: Example, keep: bool = True) -> np.ndarray | float:
        """Asks for a second opinion, if the model takes one.

        A trained localizer's is on the regions, and goes into the example. The zero-shot
        detector's is on whether the picture shows each phrase, and is returned.
        """
        if not (second := self._second):
            return 0.0
        tokens, queries = second.tokens_of(path, keep), second.queries(example.sentences[0].texts)
        if not self._localizer:
            return second.best_windows(tokens, queries)
        example.opinions = region_opinions(second, tokens, queries, example)
        return 0.0

    @cached_property
    def _second(self) -> SecondOpinion | None:
        """The export's dual encoder; or the one that the zero-shot detector was calibrated with."""
        model, regions = self._model, self._model.regions
        if model.folder and self._localizer and self._localizer.opinion_weight:
            recipe, store = model.folder.recipe, regions.store
            return SecondOpinion(recipe("images", store), recipe("texts", store))
        fitted = model.detector.second_opinion if model.detector and not model.folder else None
        if not fitted or regions.settings.as_dict()["model"].partition("@")[0] != fitted.detector:
            return None
        try:
            return open_second_opinion(fitted.dual, regions.device, regions.store)
        except InputError as error:
            show_notice(
                "SigLIP 2 could not be loaded, so the detector alone judges which phrases are "
                f"absent, which is less accurate. {error}"
            )
            return None

    def _add_instances(self, found: Grounding, example: Example) -> None:
        """Lists a phrase's instances. A trained head decides alone on the classes that it knows."""
        model, count = self._model, count_in(found.phrase)
        if name := model.class_named(found.phrase):
            (boxes,) = model.instances_among(
                example.boxes, example.vectors, example.size, [name], 0
            )
            found.confidence, found.present = boxes[0].score, boxes[0].score >= FOUND
            kept = [box for box, score in boxes if score >= FOUND]
            found.instances = kept if found.phrase.lower() == name.lower() else kept[:count]
            found.box = tuple(enclose(np.array(found.instances or [boxes[0].box])).tolist())
        elif found.present and count != 1 and (detector := model.detector):
            regions, vectors = example.boxes[:-1], example.vectors[:-1]
            (query,) = model.queries([one_of(found.phrase)], vectors.shape[1])
            places = several(regions, vectors @ query, count, detector, example.size)
            found.instances = list(map(tuple, regions[places].tolist()))
            if not self._localizer:
                found.box = tuple(enclose(regions[places]).tolist())
        elif found.present:
            found.instances = [found.box]
