"""What the contextual model reads: shortlists and relations, for one image or a batch."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from crossground.data.boxes import to_unit
from crossground.localization.examples import Example
from crossground.localization.language.relations import KINDS
from crossground.localization.models.layout import word_numbers
from crossground.localization.models.shortlists import Shortlists, shortlist


class Candidates(NamedTuple):
    """Holds the phrases of one or more images, numbered straight through."""

    phrases: np.ndarray
    regions: np.ndarray  # the vectors of the regions on any shortlist
    slots: np.ndarray  # each single candidate's row in `regions`
    lists: Shortlists
    relations: np.ndarray  # rows of (first, second, kind)
    truth: np.ndarray
    words: np.ndarray


def candidates_of(example: Example, merging: bool) -> Candidates:
    phrases = np.vstack([sentence.vectors for sentence in example.sentences])
    regions = example.vectors[: example.proposals].astype(np.float32)
    edges = to_unit(example.boxes[: example.proposals], *example.size)
    lists = shortlist(phrases[:, : regions.shape[1]] @ regions.T, edges, merging)
    used, slots = np.unique(lists.regions, return_inverse=True)
    starts = np.cumsum([0, *(len(sentence.vectors) for sentence in example.sentences)])
    relations = [
        (start + first, start + second, KINDS.index(kind))
        for sentence, start in zip(example.sentences, starts, strict=False)
        for first, second, kind in sentence.relations
    ]
    known = [sentence.truth for sentence in example.sentences if sentence.truth is not None]
    truth = to_unit(np.vstack([np.empty((0, 4)), *known]), *example.size)
    words = word_numbers(text for sentence in example.sentences for text in sentence.texts)
    return Candidates(
        phrases, regions[used], slots, lists, np.array(relations, int).reshape(-1, 3), truth, words
    )


def join(batch: Sequence[Candidates]) -> Candidates:
    slots, relations, phrases, regions = [], [], 0, 0
    for image in batch:
        slots.append(image.slots + regions)
        relations.append(image.relations + np.array([phrases, phrases, 0]))
        phrases = phrases + len(image.phrases)
        regions = regions + len(image.regions)
    return Candidates(
        np.vstack([image.phrases for image in batch]),
        np.vstack([image.regions for image in batch]),
        np.vstack(slots),
        Shortlists(*map(np.concatenate, zip(*(image.lists for image in batch), strict=True))),
        np.vstack(relations),
        np.vstack([image.truth for image in batch]),
        np.vstack([image.words for image in batch]),
    )


def candidate_columns(regions: np.ndarray, candidates: int) -> np.ndarray:
    """Numbers a sentence's candidates: phrases share single regions, and own their unions."""
    shared = np.unique(regions, return_inverse=True)[1]
    unions = np.arange(len(regions) * (candidates - regions.shape[1])).reshape(len(regions), -1)
    return np.hstack([shared, shared.max() + 1 + unions])
