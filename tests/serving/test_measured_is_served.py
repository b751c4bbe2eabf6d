"""A search of an exported model gives the very metrics that its run measured."""

import json
from itertools import product
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pandas as pd
import pytest
from PIL import Image

from crossground import Searcher
from crossground.data.splitting.sample_splits import SPLIT
from crossground.encoders.recipe import Recipe
from crossground.encoders.stored import image_vectors, text_vectors
from crossground.retrieval.collection import DIRECTIONS
from crossground.retrieval.evaluation.queries import rank_queries
from crossground.retrieval.evaluation.summary import query_values
from crossground.retrieval.evaluation.tuning import tune, tuning_notes
from crossground.retrieval.loading import SampleFiles, load_collection
from crossground.retrieval.matchers.base import load_matcher, save_matcher
from crossground.retrieval.rerankers.base import Gallery
from crossground.serving.models.export import export_retrieval
from crossground.specs.catalogue import find_part, parse_settings
from crossground.store.arrays import array_notes
from crossground.store.shards import write_shard
from crossground.store.tables import write_table
from helpers import read_dataset

LIKE = [" ".join(words) for words in product(["a", "red", "dog"], repeat=4)]
UNLIKE = ["ball", "dog", "ball ball", "a ball", "red ball", "ball a"]
TESTED = 20
GRIDS = {"zero_shot": {}, "adapted": {"penalty": [500], "normalise": [0.5], "class_weight": [0]}}


@pytest.fixture(scope="module")
def run(model, tmp_path_factory):
    """The steps of a run up to its matchers. The last texts are unlike all the training ones."""
    folder, rng = tmp_path_factory.mktemp("run"), np.random.default_rng(0)
    texts = [*rng.permutation(LIKE).tolist(), *UNLIKE]
    paths = [folder / f"{number}.png" for number in range(len(texts))]
    for path in paths:
        Image.fromarray(rng.integers(255, size=(4, 4, 3), dtype="u1")).save(path)
    pd.DataFrame({"image": paths, "text": texts}).to_csv(table := folder / "t.csv", index=False)
    tables = read_dataset([table], {"format": "table", "path": str(table)})
    files = SampleFiles(
        *(folder / f"{name}.parquet" for name in ("images", "texts", "split")),
        *([folder / f"{name}.safetensors"] for name in ("images", "texts")),
    )
    tables.write(files.images, files.texts)
    weights = {"model": model}
    encoders = [
        Recipe(role, parse_settings(role, {"kind": "dual"} | weights), folder / "store", weights)
        for role in ("images", "texts")
    ]
    vectors = {
        "images": image_vectors(encoders[0], list(tables.images["path"]), 32),
        "texts": text_vectors(encoders[1], list(tables.texts["text"])),
    }
    tested = tables.texts[tables.texts["text"].isin(texts[-TESTED:])]
    parts = []
    for name, rows, column in (
        ("images", tables.images, "image_id"),
        ("texts", tables.texts, "id"),
    ):
        stretched = vectors[name] * rng.uniform(0.2, 5, (len(rows), 1)).astype("f4")
        write_shard(folder / f"{name}.safetensors", list(rows["id"]), {"vectors": stretched})
        split = np.where(rows["id"].isin(tested[column]), "test", "train")
        parts.append(pd.DataFrame({"modality": name, "id": rows["id"], "split": split}))
    write_table(files.split, pd.concat(parts).reindex(columns=SPLIT.names), SPLIT)
    training, test = (load_collection(files, part, True, "pair") for part in ("train", "test"))
    normalised = find_part("rerankers", "normalised")
    fitted = {}
    for name, grid in GRIDS.items():
        part = find_part("matchers", name)
        tuned = tune(part.load(), training, part.settings(**grid), 3, 0)
        grids = [(normalised, normalised.settings(weight=[0.75], neighbours=[4]))]
        fitted[name] = tuned.matcher, tuning_notes(tuned, grids, 0)
    pairs = tables.texts.assign(path=tables.texts["text"].map(dict(zip(texts, paths, strict=True))))
    return SimpleNamespace(
        files=files, encoders=encoders, training=training, test=test, fitted=fitted, pairs=pairs
    )


def export(run, folder, matcher, reranker):
    """Exports the run as if validation had chosen this ranking."""
    for name, (fitted, notes) in run.fitted.items():
        chosen = {"validation": notes["validation"] | {reranker: [2, 2]}} if name == matcher else {}
        save_matcher(folder / f"{name}.safetensors", name, fitted, **notes | chosen)
    matchers = [str(folder / f"{name}.safetensors") for name in run.fitted]
    export_retrieval(folder / "model", run.files, run.encoders, matchers)
    return folder / "model"


def opened(run, folder, matcher=None):
    searcher = Searcher(folder, "cpu", run.encoders[0].store, matcher)
    searcher.model._texts = run.encoders[1].encoder, None  # spares the slow export to ONNX
    return searcher


def scores(searcher, text, **options):
    hits = searcher.search(text, top=99, **options)
    return pd.Series({Path(hit.content).name: hit.score for hit in hits}).sort_index()


@pytest.mark.parametrize(
    ("chosen", "reranker", "asked"),
    [
        ("zero_shot", "none", None),
        ("zero_shot", "normalised", None),
        ("adapted", "none", None),
        ("adapted", "normalised", None),
        ("zero_shot", "none", "adapted"),
    ],
)
def test_an_export_gives_the_runs_own_test_metrics(run, tmp_path, chosen, reranker, asked):
    searcher = opened(run, export(run, tmp_path, chosen, reranker), asked)
    stored = tmp_path / f"{asked or chosen}.safetensors"
    pairs = run.pairs[run.pairs["id"].isin(run.test.texts.ids)]
    for direction, (_, searched) in DIRECTIONS.items():
        items = run.test.samples(searched).vectors
        point = array_notes(stored)["rerankers"].get(reranker, {}).get(direction, {})
        gallery = Gallery(items, direction, load_matcher(stored), run.training)
        queries = rank_queries(gallery, run.test, [(find_part("rerankers", reranker), point)])
        ranks = []
        for text, path in zip(pairs["text"], pairs["path"], strict=True):
            query, partner = (
                ({"text": text}, path) if direction == "t2i" else ({"image": path}, text)
            )
            hits = searcher.search(**query, top=TESTED, gallery="test")
            ranks.append(1 + [hit.content for hit in hits].index(str(partner)))
        ranks = np.array(ranks)
        served = {
            "map": np.mean(1 / ranks),
            "ndcg_at_10": np.mean((ranks <= 10) / np.log2(1 + ranks)),
        }
        served |= {f"recall_at_{k}": np.mean(ranks <= k) for k in (1, 5, 10)}
        assert dict(query_values(queries).mean()[list(served)]) == pytest.approx(served)


def test_some_test_texts_get_the_zero_shot_answer_and_others_the_adapted_one(run, tmp_path):
    folder = export(run, tmp_path, "adapted", "none")
    adapted, zero_shot = opened(run, folder), opened(run, folder, "zero_shot")
    texts = run.pairs[run.pairs["id"].isin(run.test.texts.ids)]["text"]
    fell_back = {t for t in texts if np.allclose(scores(adapted, t), scores(zero_shot, t))}
    assert set(UNLIKE) <= fell_back and len(fell_back) < TESTED - 5

    description = folder / "model.json"
    notes = json.loads(description.read_text())
    del notes["all_fall_back"]  # as an earlier release wrote it
    description.write_text(json.dumps(notes))
    expected = scores(zero_shot, "ball")
    assert np.allclose(scores(opened(run, folder), "ball"), expected)
    assert not np.allclose(scores(opened(run, folder, "adapted"), "ball"), expected)


def test_a_training_picture_does_not_sink_for_fitting_its_own_text(run, tmp_path):
    folder = export(run, tmp_path, "zero_shot", "normalised")
    normalised, zero_shot = opened(run, folder), opened(run, folder, "zero_shot")
    known = run.pairs[run.pairs["id"].isin(run.training.texts.ids)]
    fits = pd.DataFrame(
        {path.name: scores(zero_shot, text) for text, path in known[["text", "path"]].values}
    )
    for name in fits:
        fits.loc[name, name] = fits.loc[name].mean()
    levels = np.sort(fits, axis=1)[:, -4:].mean(axis=1)
    text = known["text"].iloc[0]
    expected = scores(zero_shot, text) - 0.75 * (levels - 0.5)
    assert list(scores(normalised, text)) == pytest.approx(list(expected), abs=1e-6)
