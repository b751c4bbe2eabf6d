"""From per-query results to the metrics and the gains over the baseline."""

import pandas as pd
import pyarrow as pa

from crossground.numerics.bootstrap import paired_gain
from crossground.retrieval.evaluation.metrics import recall_at
from crossground.specs.parts import BASELINE

METHOD = ["dataset", "features", "matcher", "reranker", "uses_gallery_labels", "direction"]
_METHOD_TYPES = dict.fromkeys(METHOD, pa.string()) | {"uses_gallery_labels": pa.bool_()}
METRICS = pa.schema(
    _METHOD_TYPES
    | {"seed": pa.int32(), "metric": pa.string(), "value": pa.float64()}
    | {"n": pa.int32(), "generated_data": pa.bool_()}
)
TABLE = pa.schema(
    _METHOD_TYPES
    | dict.fromkeys(
        ("map", "map_sd", "better_than_baseline", "gain", "gain_low", "gain_high"), pa.float64()
    )
    | {"seeds": pa.int32(), "generated_data": pa.bool_()}
)


def with_gains(queries: pd.DataFrame) -> pd.DataFrame:
    """Adds each query's `gain` in AP over the same matcher with no re-ranker."""
    key = ["dataset", "features", "matcher", "direction", "seed", "query_id"]
    baseline = queries[queries["reranker"] == BASELINE].set_index(key)["ap"].rename("baseline")
    joined = queries.join(baseline, on=key, validate="many_to_one")
    return joined.assign(gain=(joined["ap"] - joined["baseline"]).round(12))


def retrieval_metrics(queries: pd.DataFrame) -> pd.DataFrame:
    """A query with nothing relevant scores 0 in `map`, and counts in `no_relevant_item`."""
    queries = with_gains(queries)
    above, tied = queries["partner_above"].to_numpy(), queries["partner_tied"].to_numpy()
    values = {
        "map": queries["ap"].fillna(0),
        "no_relevant_item": queries["ap"].isna(),
        "better_than_baseline": (queries["gain"] > 0).where(queries["reranker"] != BASELINE),
        **{f"recall_at_{k}": recall_at(k, above, tied) for k in (1, 5, 10)},
    }
    wide = queries[[*METHOD, "seed"]].assign(**values).astype(dict.fromkeys(values, float))
    long = wide.melt([*METHOD, "seed"], var_name="metric").dropna(subset="value")
    grouped = long.groupby([*METHOD, "seed", "metric"])["value"]
    return grouped.agg(value="mean", n="size").reset_index()


def retrieval_table(queries: pd.DataFrame) -> pd.DataFrame:
    """Means over seeds, their spread, and each re-ranker's gain with its interval."""
    rows = []
    for key, group in with_gains(queries).fillna({"ap": 0, "gain": 0}).groupby(METHOD):
        by_seed = group.groupby("seed")["ap"].mean()
        row = dict(zip(METHOD, key, strict=True))
        row |= {"map": by_seed.mean(), "map_sd": by_seed.std(), "seeds": len(by_seed)}
        if row["reranker"] != BASELINE:
            gain = paired_gain(group["gain"].to_numpy(), group["query_id"].to_numpy())
            row |= {"gain": gain.gain, "gain_low": gain.low, "gain_high": gain.high}
            row["better_than_baseline"] = (group["gain"] > 0).mean()
        rows.append(row)
    return pd.DataFrame(rows).reindex(columns=TABLE.names)
