"""Ranks the test gallery for every test query, a block of queries at a time."""

from collections.abc import Mapping, Sequence

import numpy as np
import pandas as pd
import pyarrow as pa

from crossground.retrieval.collection import DIRECTIONS, Collection, Samples
from crossground.retrieval.evaluation.metrics import average_precision, partner_ranks
from crossground.retrieval.matchers.base import Matcher, compare
from crossground.retrieval.rerankers.class_evidence import ClassEvidence
from crossground.retrieval.rerankers.cross_specificity import CrossSpecificity, cross_specificity
from crossground.retrieval.rerankers.gallery import USES_GALLERY_LABELS, Gallery
from crossground.runtime.progress import progress

BLOCK_CELLS = 10_000_000
TOP = 8
RUN = {"dataset": pa.string(), "features": pa.string(), "matcher": pa.string(), "seed": pa.int32()}
QUERIES = pa.schema(
    RUN
    | {
        "reranker": pa.string(),
        "uses_gallery_labels": pa.bool_(),
        "direction": pa.string(),
        "query_id": pa.string(),
        "label": pa.string(),
        "ap": pa.float64(),
        "partner_above": pa.float64(),
        "partner_tied": pa.int32(),
        "top": pa.list_(pa.string()),
    }
)
SPECIFICITY = pa.schema(
    RUN
    | dict.fromkeys(("direction", "id", "label", "split"), pa.string())
    | {"specificity": pa.float64()}
)


def rank_queries(
    matcher: Matcher,
    evidence: ClassEvidence,
    training: Collection,
    test: Collection,
    rerankers: Sequence[str],
    regressions: Mapping[str, CrossSpecificity],
) -> pd.DataFrame:
    """`regressions` has cross-specificity's settings for each direction to rank in."""
    frames = []
    for direction, regression in regressions.items():
        queries, items = (test.samples(modality) for modality in DIRECTIONS[direction])
        gallery = Gallery(items.vectors, direction, matcher, evidence, training, regression)
        reranks = {
            name: gallery.reranker(name, items.labels if USES_GALLERY_LABELS[name] else None)
            for name in dict.fromkeys(["none", "cross_specificity", *rerankers])
        }
        step = max(1, BLOCK_CELLS // len(items))
        groups = pd.factorize(np.concatenate([queries.groups, items.groups]))[0]
        for start in progress(range(0, len(queries), step), f"Ranking {direction}"):
            block = queries[start : start + step]
            partners = groups[start : start + len(block), None] == groups[len(queries) :]
            similarity = gallery.similarity(block.vectors)
            for name, rerank in reranks.items():
                frame = judge(rerank(block.vectors, similarity), block, items, partners)
                labelled = USES_GALLERY_LABELS[name]
                frames.append(
                    frame.assign(reranker=name, uses_gallery_labels=labelled, direction=direction)
                )
    return pd.concat(frames, ignore_index=True)


def judge(
    scores: np.ndarray, queries: Samples, items: Samples, partners: np.ndarray
) -> pd.DataFrame:
    above, tied = partner_ranks(scores, partners)
    shown = min(TOP, len(items))
    best = np.argpartition(scores, -shown, axis=1)[:, -shown:]
    order = np.argsort(-np.take_along_axis(scores, best, axis=1), axis=1, kind="stable")
    return pd.DataFrame(
        {
            "query_id": queries.ids,
            "label": queries.labels,
            "ap": average_precision(scores, queries.labels, items.labels),
            "partner_above": above,
            "partner_tied": tied,
            "top": items.ids[np.take_along_axis(best, order, axis=1)].tolist(),
        }
    )


def automated_specificity(matcher: Matcher, parts: dict[str, Collection]) -> pd.DataFrame:
    """Eq. 2 for every sample, against the training samples of the other modality."""
    frames = []
    for direction, (own, other) in DIRECTIONS.items():
        references = parts["train"].samples(other)
        embedded = matcher.embed(references.vectors, other, direction)
        for split, part in parts.items():
            if len(side := part.samples(own)):
                samples = matcher.embed(side.vectors, own, direction)
                scores = _mean_similarity(embedded, samples, references.labels, side.labels)
                columns = {"id": side.ids, "label": side.labels, "specificity": scores}
                frames.append(pd.DataFrame(columns).assign(direction=direction, split=split))
    return pd.concat(frames, ignore_index=True)


def _mean_similarity(
    references: np.ndarray, samples: np.ndarray, reference_labels: np.ndarray, labels: np.ndarray
) -> np.ndarray:
    return cross_specificity(
        lambda rows, items: compare(references[rows], samples[items]), reference_labels, labels
    )
