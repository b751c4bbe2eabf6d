"""The zero-shot model on every row of a data set. It learns nothing, so it needs no split."""

from copy import copy

import pandas as pd
import pyarrow as pa

from crossground.retrieval.collection import DIRECTIONS, Collection
from crossground.retrieval.evaluation.comparisons import zero_shot_matcher
from crossground.retrieval.evaluation.queries import rank_queries
from crossground.retrieval.evaluation.summary import query_values
from crossground.retrieval.rerankers.base import Gallery
from crossground.specs.catalogue import find_part
from crossground.specs.parts import BASELINE

MAX_QUERIES = 5000
ALL_ROWS = pa.schema(
    dict.fromkeys(("dataset", "features", "relevance", "direction", "metric"), pa.string())
    | {"value": pa.float64(), "n": pa.int32(), "gallery": pa.int32(), "generated_data": pa.bool_()}
)


def score_all_rows(samples: Collection) -> pd.DataFrame:
    """The mean of each metric, over a whole gallery. A large data set gives spaced queries."""
    matcher, rows = find_part("matchers", zero_shot_matcher()).load()().fit_collection(samples), []
    for direction, (asked, searched) in DIRECTIONS.items():
        items = samples.samples(searched)
        test = copy(samples)
        setattr(test, asked, samples.samples(asked).evenly_spaced(MAX_QUERIES))
        gallery = Gallery(items.vectors, direction, matcher, samples)
        values = query_values(rank_queries(gallery, test, [(find_part("rerankers", BASELINE), {})]))
        means = values.agg(["mean", "count"]).T.set_axis(["value", "n"], axis=1).dropna()
        rows.append(
            means.rename_axis("metric")
            .reset_index()
            .assign(direction=direction, gallery=len(items))
        )
    return pd.concat(rows).assign(relevance=samples.relevance).astype({"n": int})
