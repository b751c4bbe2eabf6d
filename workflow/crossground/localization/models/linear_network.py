"""The paper's model: the cosine of two linear embeddings (Eq. 1 to 3), trained with Eq. 6."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np
import torch
from scipy.special import expit
from torch import nn
from torch.nn.functional import normalize

from crossground.data.boxes import HIT, iou, to_unit
from crossground.localization.examples import Example, Examples, Sentence
from crossground.localization.language.relations import POSSESSIVE
from crossground.localization.models.base import Localizer, Scored
from crossground.localization.models.geometry import (
    BOX_FEATURES,
    PAIR_FEATURES,
    box_features,
    pair_features,
)
from crossground.localization.models.linear import LinearSettings
from crossground.localization.models.visual_pc import fit_visual_pc, labelled_pairs
from crossground.localization.solvers.exact import BudgetedSolver
from crossground.localization.solvers.problem import MatchingProblem, PairTerm, top_regions
from crossground.runtime.devices import to_numpy

CHUNK_IMAGES = 10


class _Pass(NamedTuple):
    """Holds a forward pass over some images, whose phrases and regions are numbered straight
    through."""

    cosines: torch.Tensor  # phrases x regions
    ends: torch.Tensor  # regions x 2: the pair logit's share as owner and as possession
    edges: np.ndarray


class _Values(NamedTuple):
    """Holds a forward pass in host memory, for the solver."""

    cosines: np.ndarray
    ends: np.ndarray
    edges: np.ndarray
    layout: np.ndarray


class LinearLocalizer(Localizer):
    def __init__(self, settings: LinearSettings, phrases: int, regions: int) -> None:
        super().__init__(settings, phrases, regions)
        self.geometry = settings.geometry
        self.margin = settings.margin
        embedding = settings.embedding
        self.phrase_mean, self.region_mean = (nn.Buffer(torch.zeros(n)) for n in (phrases, regions))
        self.phrase_map, self.region_map = (nn.Linear(n, embedding) for n in (phrases, regions))
        self.box_map = nn.Linear(BOX_FEATURES, embedding, bias=False)
        self.pair_ends = nn.Linear(regions, 2)
        self.pair_layout = nn.Parameter(torch.empty(PAIR_FEATURES))
        for parameter in self.parameters():
            nn.init.zeros_(parameter)

    def score(self, example: Example, relations: bool = True) -> list[Scored]:
        values = self._values(self._forward([example]))
        scored = []
        start = 0
        columns = np.arange(len(example.boxes))
        for sentence in example.sentences:
            weights = values.cosines[start : start + len(sentence.vectors)]
            terms = self._terms(sentence, weights, columns, values) if relations else []
            boxes = np.broadcast_to(example.boxes, (*weights.shape, 4))
            scored.append(Scored(MatchingProblem(weights, terms), boxes))
            start += len(weights)
        return scored

    def losses(self, batch: Sequence[Example]) -> Iterator[torch.Tensor]:
        # All forward passes go first, so a GPU runs one chunk's backward while the next is solved.
        chunks = [batch[at : at + CHUNK_IMAGES] for at in range(0, len(batch), CHUNK_IMAGES)]
        passes = [self._forward(chunk) for chunk in chunks]
        fetched = [self._values(forward) for forward in passes]
        for chunk, forward, values in zip(chunks, passes, fetched, strict=True):
            yield self._hinge(chunk, forward, values)

    def start_relations(
        self, training: Examples, validation: Examples, seed: int
    ) -> dict[str, float]:
        rows, labels = labelled_pairs(training, self.geometry, seed)
        if not len(rows):
            return {"pc_training_pairs": 0}
        weights, bias = fit_visual_pc(self.tensor(rows).float(), self.tensor(labels))
        with torch.no_grad():
            self.pair_ends.weight.copy_(weights[:-PAIR_FEATURES].reshape(2, -1))
            self.pair_ends.bias.fill_(bias / 2)
            self.pair_layout.copy_(weights[-PAIR_FEATURES:])
        measured = {"pc_training_pairs": float(labels.sum())}
        rows, labels = labelled_pairs(validation, self.geometry, seed)
        if len(rows):
            right = (rows.astype(np.float32) @ to_numpy(weights) + float(bias) > 0) == labels
            measured["pc_validation_accuracy"] = float(right.mean())
        return measured

    def _forward(self, examples: Sequence[Example]) -> _Pass:
        regions = self.tensor(np.vstack([example.vectors for example in examples])).float()
        phrases = self.tensor(np.vstack([s.vectors for e in examples for s in e.sentences]))
        edges = np.vstack([to_unit(example.boxes, *example.size) for example in examples])
        embedded = self.region_map(regions - self.region_mean)
        if self.geometry:
            embedded = embedded + self.box_map(self.tensor(box_features(edges)))
        asked = self.phrase_map(phrases - self.phrase_mean)
        # Near ties decide the matching, so the cosine is taken in full precision.
        with torch.autocast(regions.device.type, enabled=False):
            cosines = normalize(asked.float()) @ normalize(embedded.float()).T
            return _Pass(cosines, self.pair_ends(regions), edges)

    def _values(self, forward: _Pass) -> _Values:
        cosines = to_numpy(forward.cosines).astype(float)
        return _Values(cosines, to_numpy(forward.ends), forward.edges, to_numpy(self.pair_layout))

    def _terms(
        self,
        sentence: Sentence,
        weights: np.ndarray,
        columns: np.ndarray,
        values: _Values,
        with_truth: bool = False,
    ) -> list[PairTerm]:
        """Returns a sentence's possessive terms.

        In training, row i's true region is column i, and joins its top regions.
        """
        terms = []
        for first, second, kind in sentence.relations:
            if kind == POSSESSIVE:
                tops = [top_regions(weights[row], self.top_k) for row in (first, second)]
                if with_truth:
                    tops = [np.union1d(tops[0], [first]), np.union1d(tops[1], [second])]
                left, right = columns[tops[0]], columns[tops[1]]
                logits = values.ends[left, :1] + values.ends[right, 1]
                if self.geometry:
                    logits += (
                        pair_features(values.edges[left, None], values.edges[right]) @ values.layout
                    )
                terms.append(PairTerm(first, second, tops[0], tops[1], expit(logits).astype(float)))
        return terms

    def _hinge(self, examples: Sequence[Example], forward: _Pass, values: _Values) -> torch.Tensor:
        """Returns eq. 6: the best matching's score, with its margins, less the true matching's."""
        cells: list[tuple[int, int, int]] = []  # phrase, region, sign
        pairs: list[tuple[int, int, int]] = []  # region, region, sign
        margins, row, offset = 0.0, 0, 0
        for example in examples:
            for sentence in example.sentences:
                columns, wrong = training_candidates(example, sentence)
                columns, truth = columns + offset, np.arange(len(wrong))
                weights = values.cosines[row : row + len(truth), columns]
                terms = (
                    self._terms(sentence, weights, columns, values, True)
                    if self.relation_weight
                    else []
                )
                problem = MatchingProblem(weights + self.margin * wrong, terms).scaled(
                    self.relation_weight
                )
                found = BudgetedSolver()(problem)
                margins += self.margin * wrong[truth, found].sum()
                for sign, choice in ((1, found), (-1, truth)):
                    cells += [(row + n, column, sign) for n, column in enumerate(columns[choice])]
                    pairs += [
                        (columns[choice[t.first]], columns[choice[t.second]], sign)
                        for t in terms
                        if choice[t.first] in t.first_regions
                        and choice[t.second] in t.second_regions
                    ]
                row += len(truth)
            offset += len(example.boxes)
        phrases, regions, signs = self.tensor(np.array(cells)).T
        loss = (forward.cosines[phrases, regions] * signs).sum() + margins
        return (
            loss + self.relation_weight * self._pair_scores(np.array(pairs), forward)
            if pairs
            else loss
        )

    def _pair_scores(self, pairs: np.ndarray, forward: _Pass) -> torch.Tensor:
        left, right, signs = self.tensor(pairs).T
        logits = forward.ends[left, 0] + forward.ends[right, 1]
        if self.geometry:
            layout = self.tensor(
                pair_features(forward.edges[pairs[:, 0]], forward.edges[pairs[:, 1]])
            )
            logits = logits + (layout * self.pair_layout).sum(dim=1)
        return (logits.sigmoid() * signs).sum()


def training_candidates(example: Example, sentence: Sentence) -> tuple[np.ndarray, np.ndarray]:
    """Returns each phrase's true region, then the proposals near none; and which are wrong for
    whom."""
    assert sentence.truth is not None
    overlap = iou(sentence.truth[:, None], example.boxes)
    distant = np.flatnonzero(overlap[:, : example.proposals].max(axis=0) <= HIT)
    columns = np.concatenate([example.truth_columns(sentence), distant])
    return columns, overlap[:, columns] <= HIT
