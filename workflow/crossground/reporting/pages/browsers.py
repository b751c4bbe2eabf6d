"""Draws the seeded samples of queries and groundings that the report's browsers show."""

from collections.abc import Mapping
from typing import Any

import pandas as pd

from crossground.data.boxes import enclose
from crossground.data.tables import PHRASE_KEY, RetrievalTables
from crossground.reporting.names import (
    DIRECTIONS,
    MATCHERS,
    METHODS,
    RERANKERS,
    in_order,
    method_name,
    reranker_name,
)
from crossground.reporting.pages.rendering import shortened, thumbnail
from crossground.specs.parts import BASELINE
from crossground.store.digests import digest
from crossground.store.private_paths import short_path

QUERIES, SENTENCES = 20, 40


def query_browser(
    queries: pd.DataFrame, tables: RetrievalTables, run: str, best: tuple[str, str]
) -> list[dict[str, Any]]:
    """Gives an entry for each direction, on the first seed, which opens on the `best` ranking."""
    queries = queries[queries["seed"] == queries["seed"].iloc[0]]
    images = tables.images.set_index("id")
    texts = tables.texts.set_index("id")
    entries = []
    for direction, words in DIRECTIONS.items():
        sampled = queries[queries["direction"] == direction]
        keys = sampled["query_id"].drop_duplicates().sample(frac=1, random_state=0)[:QUERIES]
        sampled = (
            sampled[sampled["query_id"].isin(keys)]
            .set_index(["matcher", "reranker", "query_id"])
            .sort_index()
        )
        if direction == "i2t":
            sampled["top"] = _without_repeats(sampled["top"], texts)
        asked, searched = (images, texts) if direction == "i2t" else (texts, images)
        methods: list[dict[str, Any]] = []
        for matcher in in_order(queries["matcher"], MATCHERS):
            for reranker in in_order(queries["reranker"], RERANKERS):
                rows = sampled.loc[matcher, reranker].loc[keys]
                name = MATCHERS.get(matcher, matcher)
                if reranker != BASELINE:
                    name += f", {reranker_name(reranker, rows['uses_gallery_labels'].any())}"
                methods.append(
                    {
                        "name": name,
                        "best": (matcher, reranker) == best,
                        "ap": rows["ap"].fillna(0).round(3).tolist(),
                        "top": [list(map(shown_id, top)) for top in rows["top"]],
                    }
                )
        entries.append(
            {
                "name": f"{run}: {words}",
                "queries": [_item(asked, key) for key in keys],
                "items": {
                    shown_id(key): _item(searched, key)
                    for key in sorted(set(sampled["top"].explode()))
                },
                "methods": methods,
                "ids_only": bool(images["path"].isna().all()),
                "by_pair": bool(queries["relevance"].iloc[0] == "pair"),
            }
        )
    return entries


def _without_repeats(rankings: pd.Series, texts: pd.DataFrame) -> list[list[str]]:
    """Keeps the first of the texts that are alike and have no picture, as a class's name is."""
    rows = texts.loc[rankings.explode().dropna().unique()].dropna(subset="text")
    numbers = rows.groupby(["text", "image_id"], dropna=False).ngroup().to_dict()

    def distinct(keys: list[str]) -> list[str]:
        first: dict[int | str, str] = {}
        for key in keys:
            first.setdefault(numbers.get(key, key), key)
        return list(first.values())

    return [distinct(keys) for keys in rankings]


def _item(table: pd.DataFrame, key: str) -> dict[str, str]:
    row = table.loc[key]
    label, picture = (
        row.get(name) if pd.notna(row.get(name)) else "" for name in ("label", "image_id")
    )
    item = {"id": shown_id(key), "label": label, "picture": shown_id(picture or key)}
    if pd.notna(row.get("path")):
        return item | {"image": thumbnail(row["path"], 140)}
    text = row["text"] if pd.notna(row.get("text")) else item["id"]
    return item | {"text": shortened(text)}


def shown_id(key: str) -> str:
    """Shortens an id that is a path of this machine, so that two such ids still differ."""
    short = short_path(key)
    return key if short == key else f"{short} {digest(key)[:8]}"


def grounding_browser(tables: Mapping[str, pd.DataFrame], dataset: str) -> dict[str, Any]:
    """Gives one data set's entry, from its images, sentences, phrases, predictions and hits."""
    key = ["image_id", "sentence"]
    chosen = tables["hits"][key].drop_duplicates().sample(frac=1, random_state=0)
    chosen = chosen.drop_duplicates("image_id")[:SENTENCES]
    found = (
        tables["predictions"]
        .merge(chosen)
        .merge(tables["hits"], on=["dataset", "features", "method", *PHRASE_KEY])
    )
    methods = [
        (features, method)
        for features, run in found.groupby("features")
        for method in in_order(run["method"], METHODS)
    ]
    by_method = found.set_index(["features", "method", *key]).sort_index()
    phrases = tables["phrases"].merge(chosen).set_index(key).sort_index()
    examples = []
    for row in chosen.merge(tables["sentences"]).merge(tables["images"]).itertuples():
        boxed = phrases.loc[[(row.image_id, row.sentence)]].sort_values("phrase")
        boxed = boxed[boxed["boxes"].map(len) > 0]
        answers = [
            by_method.loc[[(*method, row.image_id, row.sentence)]].sort_values("phrase")
            for method in methods
        ]
        examples.append(
            {
                "text": row.text,
                "size": [row.width, row.height],
                "image": thumbnail(row.path, 420, (row.width, row.height)),
                "phrases": list(boxed["text"]),
                "truth": [enclose(boxes).tolist() for boxes in boxed["boxes"]],
                "boxes": [
                    answer[["x1", "y1", "x2", "y2"]].to_numpy().tolist() for answer in answers
                ],
                "hits": [answer["merged"].tolist() for answer in answers],
            }
        )
    names = [f"{method_name(method)} ({features})" for features, method in methods]
    return {"name": dataset, "methods": names, "examples": examples}
