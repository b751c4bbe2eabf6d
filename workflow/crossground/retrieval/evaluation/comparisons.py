"""Paired comparisons of rankings: with the zero-shot model, and between sets of features."""

from collections.abc import Iterator, Mapping, Sequence
from itertools import combinations
from typing import Any

import pandas as pd
import pyarrow as pa

from crossground.numerics.bootstrap import paired_gain
from crossground.retrieval.evaluation.choice import candidates
from crossground.retrieval.evaluation.metrics import recall_at
from crossground.specs.catalogue import list_parts
from crossground.specs.parts import BASELINE

CHOSEN = "chosen"  # as a matcher's name: on each split, the ranking that its validation chose
RANKING = ["features", "matcher", "reranker"]
QUERY = ["seed", "direction", "query_id"]
STRING, FLOAT, INT, FLAG = pa.string(), pa.float64(), pa.int32(), pa.bool_()
CHOICES = pa.schema(
    dict.fromkeys(["dataset", *RANKING], STRING)
    | {"seed": INT, "map": FLOAT, "recall_at_1": FLOAT, "chosen": FLAG, "generated_data": FLAG}
)
COMPARISONS = pa.schema(
    dict.fromkeys(["dataset", *RANKING, *(f"baseline_{key}" for key in RANKING), "metric"], STRING)
    | dict.fromkeys(("value", "baseline_value", "gain", "low", "high"), FLOAT)
    | {"n": INT, "generated_data": FLAG}
)


def choice_table(fitted: Sequence[Mapping[str, Any]]) -> pd.DataFrame:
    """Every exportable ranking's validation scores, from the notes of the matchers' files."""
    by_split: dict[tuple[str, str, int], list[Mapping[str, Any]]] = {}
    for notes in fitted:
        run = notes["provenance"]["wildcards"]
        by_split.setdefault((run["dataset"], run["features"], int(run["seed"])), []).append(notes)
    rows = [
        (
            dataset,
            features,
            candidate.matcher,
            candidate.reranker,
            seed,
            *candidate.score,
            number == chosen,
        )
        for (dataset, features, seed), notes in by_split.items()
        for found, chosen in [candidates(notes)]
        for number, candidate in enumerate(found)
    ]
    return pd.DataFrame(rows, columns=CHOICES.names[:-1])


def comparison_table(queries: pd.DataFrame, choices: pd.DataFrame) -> pd.DataFrame:
    """The mean of both directions and all splits. Whole split groups are resampled."""
    rows = []
    for dataset, chosen in choices[choices["chosen"].astype(bool)].groupby("dataset"):
        label_free = queries[(queries["dataset"] == dataset) & ~queries["uses_gallery_labels"]]
        picked = label_free.merge(chosen[[*RANKING, "seed"]]).assign(
            matcher=CHOSEN, reranker=CHOSEN
        )
        rankings = {
            key: _by_query(group) for key, group in pd.concat([label_free, picked]).groupby(RANKING)
        }
        for first, second in _pairs(list(rankings), list(dict.fromkeys(chosen["features"]))):
            names = dict(zip(COMPARISONS.names, (dataset, *first, *second), strict=False))
            rows += [names | row for row in _compare(rankings[first], rankings[second])]
    return pd.DataFrame(rows, columns=COMPARISONS.names[:-1])


def zero_shot_matcher() -> str:
    return next(name for name, part in list_parts("matchers").items() if part.plain)


def _pairs(rankings: list[Any], features: list[str]) -> Iterator[tuple[Any, Any]]:
    for ranking in rankings:
        zero_shot = ranking[0], zero_shot_matcher(), BASELINE
        if zero_shot in rankings and zero_shot != ranking:
            yield ranking, zero_shot
    for earlier, later in combinations(features, 2):
        for feature_set, *method in rankings:
            if (
                feature_set == later
                and method[1] in (BASELINE, CHOSEN)
                and (earlier, *method) in rankings
            ):
                yield (later, *method), (earlier, *method)


def _by_query(queries: pd.DataFrame) -> pd.DataFrame:
    recall = recall_at(1, queries["partner_above"].to_numpy(), queries["partner_tied"].to_numpy())
    values = queries.assign(map=queries["ap"].fillna(0), recall_at_1=recall)
    return values.set_index(QUERY)[["split_group", "gallery_effect", "map", "recall_at_1"]]


def _compare(first: pd.DataFrame, second: pd.DataFrame) -> Iterator[dict[str, Any]]:
    joined = first.join(second.add_prefix("baseline_"), how="inner")
    for metric in ("map", "recall_at_1"):
        both = joined.dropna(subset=[metric, f"baseline_{metric}"])
        if both.empty:
            continue
        values, baseline = both[metric], both[f"baseline_{metric}"]
        differences = values - baseline
        if metric == "map":
            differences += both["gallery_effect"] - both["baseline_gallery_effect"]
        gain = paired_gain(differences.round(12).to_numpy(), both["split_group"].to_numpy())
        means = {"value": values.mean(), "baseline_value": baseline.mean()}
        yield {"metric": metric, "n": len(both), **means, **gain._asdict()}
