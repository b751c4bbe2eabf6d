"""Ranks the test gallery for every test query, a block of queries at a time."""

from collections.abc import Sequence

import numpy as np
import pandas as pd
import pyarrow as pa

from crossground.retrieval.collection import DIRECTIONS, Collection, Samples
from crossground.retrieval.evaluation.metrics import (
    average_precision,
    ndcg,
    partner_ranks,
    precision_without,
    reciprocal_rank,
    relevant_items,
)
from crossground.retrieval.evaluation.tuning import Point
from crossground.retrieval.matchers.base import Matcher
from crossground.retrieval.rerankers.base import Gallery
from crossground.retrieval.rerankers.cross_specificity import Lookup, cross_specificity
from crossground.runtime.progress import progress
from crossground.specs.parts import Relevance, RerankerPart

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
        "group": pa.string(),
        "relevance": pa.string(),
        "ap": pa.float64(),
        "ap_without_partner": pa.float64(),
        "reciprocal_rank": pa.float64(),
        "ndcg_at_10": pa.float64(),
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
    gallery: Gallery, test: Collection, rerankers: Sequence[tuple[RerankerPart, Point]]
) -> pd.DataFrame:
    """A row for each re-ranker and query, in the gallery's direction. It holds `test`'s items."""
    queries, items = (test.samples(modality) for modality in DIRECTIONS[gallery.direction])
    built = [
        (part, part.load()(gallery.as_seen_by(part, items.labels), **point))
        for part, point in rerankers
    ]
    step, frames = max(1, BLOCK_CELLS // len(items)), []
    groups = pd.factorize(np.concatenate([queries.groups, items.groups]))[0]
    for start in progress(range(0, len(queries), step), f"Ranking {gallery.direction}"):
        block = queries[start : start + step]
        partners = groups[start : start + len(block), None] == groups[len(queries) :]
        similarity = gallery.similarity(block.vectors)
        for part, reranker in built:
            scores = reranker.scores(block.vectors, similarity)
            without = scores
            if part.reads_gallery_labels:
                without = reranker.scores_without(block.vectors, similarity, partners)
            frame = judge(scores, block, items, partners, test.relevance, without)
            flags = {"reranker": part.name, "uses_gallery_labels": part.reads_gallery_labels}
            frames.append(frame.assign(**flags, direction=gallery.direction))
    return pd.concat(frames, ignore_index=True)


def judge(
    scores: np.ndarray,
    queries: Samples,
    items: Samples,
    partners: np.ndarray,
    relevance: Relevance = "class",
    without: np.ndarray | None = None,
) -> pd.DataFrame:
    """A row for each query. `without` has the scores for a gallery that lacks the query's partner,
    if those differ."""
    keys = [own.groups if relevance == "pair" else own.labels for own in (queries, items)]
    relevant, without = relevant_items(*keys), scores if without is None else without
    above, tied = partner_ranks(scores, partners)
    shown = min(TOP, len(items))
    best = np.argpartition(scores, -shown, axis=1)[:, -shown:]
    order = np.argsort(-np.take_along_axis(scores, best, axis=1), axis=1, kind="stable")
    return pd.DataFrame(
        {
            "query_id": queries.ids,
            "label": queries.labels,
            "group": queries.groups,
            "relevance": relevance,
            "ap": average_precision(scores, *keys),
            "ap_without_partner": list(map(precision_without, without, relevant, partners)),
            "reciprocal_rank": list(map(reciprocal_rank, scores, relevant)),
            "ndcg_at_10": list(map(ndcg, scores, relevant)),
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
                scores = cross_specificity(
                    _lookup(matcher, embedded, samples), references.labels, side.labels
                )
                columns = {"id": side.ids, "label": side.labels, "specificity": scores}
                frames.append(pd.DataFrame(columns).assign(direction=direction, split=split))
    return pd.concat(frames, ignore_index=True)


def _lookup(matcher: Matcher, references: np.ndarray, samples: np.ndarray) -> Lookup:
    return lambda rows, items: matcher.compare(references[rows], samples[items])
