"""On noise, a verdict claims a gain no more often than its interval allows."""

import json
import re
import zlib

import numpy as np
import pandas as pd
import pytest
from PIL import Image
from scipy.stats import binom
from sklearn.metrics import average_precision_score

from crossground.data.splitting.sample_splits import SPLIT, split_samples
from crossground.reporting.tables.comparisons import RetrievalResults
from crossground.reporting.verdicts.retrieval import retrieval_verdict
from crossground.retrieval.collection import DIRECTIONS, Collection
from crossground.retrieval.evaluation.comparisons import comparison_table
from crossground.retrieval.evaluation.noise import item_effects
from crossground.retrieval.evaluation.queries import rank_queries
from crossground.retrieval.evaluation.summary import retrieval_metrics
from crossground.retrieval.loading import SampleFiles, load_collection
from crossground.retrieval.matchers.cca import CCA
from crossground.retrieval.matchers.zero_shot import ZeroShot
from crossground.retrieval.rerankers.base import Gallery
from crossground.specs.catalogue import find_part
from crossground.store.shards import write_shard
from crossground.store.tables import write_table
from helpers import read_dataset

PHOTOS, WIDTH, TRIALS = 48, 40, 6
FORMATS = ("table", "imagefolder", "coco_captions", "folders", "arrays")
ONE_SIDED = 0.025  # how often a 95% interval may lie wholly above the truth


def noise_data(folder, data_format):
    """Each photo is there whole, halved and trimmed, with one text. Classes mean nothing."""
    rng, rows = np.random.default_rng(0), []
    for number in range(PHOTOS):
        label = f"class{number % 4}"
        (folder / label).mkdir(exist_ok=True)
        photo = Image.fromarray(rng.integers(255, size=(8, 8, 3), dtype="u1")).resize((96, 96))
        for kind, copy in enumerate([photo, photo.reduce(2), photo.crop((3, 2, 94, 96))]):
            copy.save(folder / (name := f"{label}/{number}-{kind}.jpg"))
            rows.append({"file_name": name, "text": f"text {number}", "label": label})
    table, settings = pd.DataFrame(rows), {"format": data_format, "path": str(folder)}
    table.to_csv(path := folder / "metadata.csv", index=False)
    if data_format == "table":
        settings |= {"path": str(path), "columns": {"image": "file_name"}}
    elif data_format == "coco_captions":
        images = [{"id": n, "file_name": row["file_name"]} for n, row in enumerate(rows)]
        captions = [{"image_id": n, "caption": row["text"]} for n, row in enumerate(rows)]
        (path := folder / "c.json").write_text(
            json.dumps({"images": images, "annotations": captions})
        )
        settings["path"] = str(path)
    elif data_format == "arrays":
        sides = {}
        for side in ("images", "texts"):
            np.save(folder / f"{side}.npy", rng.normal(size=(PHOTOS, 192)).repeat(3, axis=0))
            sides[side] = {"features": str(folder / f"{side}.npy"), "table": str(path)}
        return read_dataset([], {"format": data_format, **sides})
    return read_dataset([settings["path"]], settings)


def raw_vectors(tables):
    if tables.vectors:
        return tables.vectors
    pixels = [np.ravel(Image.open(path).resize((8, 8))) - 127.0 for path in tables.images["path"]]
    seeds = [zlib.crc32(text.encode()) for text in tables.texts["text"]]
    words = [np.random.default_rng(seed).normal(size=192) for seed in seeds]
    return {"images": np.array(pixels), "texts": np.array(words)}


def verdict_on_noise(folder, tables, vectors, seed):
    """With a new split and a new random encoder, CCA is judged against the zero-shot cosine."""
    rng, shards = np.random.default_rng(seed), []
    for side, table in (("images", tables.images), ("texts", tables.texts)):
        encoded = (vectors[side] @ rng.normal(size=(192, WIDTH))).astype("float32")
        write_shard(path := folder / f"{side}-{seed}", list(table["id"]), {"vectors": encoded})
        shards.append([path])
    files = SampleFiles(folder / "images", folder / "texts", folder / "split", *shards)
    tables.write(files.images, files.texts)
    write_table(files.split, split_samples(tables, seed, test=0.4), SPLIT)
    relevance = "class" if tables.images["label"].notna().all() else "pair"
    training, test = (load_collection(files, part, True, relevance) for part in ("train", "test"))
    frames, baseline = [], [(find_part("rerankers", "none"), {})]
    for name, matcher in (("zero_shot", ZeroShot()), ("cca", CCA())):
        matcher.fit_collection(training)
        for direction, (_, searched) in DIRECTIONS.items():
            gallery = Gallery(test.samples(searched).vectors, direction, matcher, training)
            frames.append(rank_queries(gallery, test, baseline, True).assign(matcher=name))
    run = {"dataset": "noise", "features": "random", "seed": seed}
    queries = pd.concat(frames).assign(**run)
    choices = pd.DataFrame([run | {"matcher": "cca", "reranker": "none", "chosen": True}])
    metrics = retrieval_metrics(queries).assign(generated_data=False)
    results = RetrievalResults(None, metrics, choices, comparison_table(queries, choices), None)
    return retrieval_verdict(results, [run | {"notes": [], "model": None}])


@pytest.mark.parametrize("data_format", FORMATS)
def test_noise_with_copies_scores_as_chance_and_seldom_gains(tmp_path, monkeypatch, data_format):
    monkeypatch.setattr("crossground.numerics.bootstrap.RESAMPLES", 400)
    tables = noise_data(tmp_path, data_format)
    vectors = raw_vectors(tables)
    verdicts = [verdict_on_noise(tmp_path, tables, vectors, seed) for seed in range(TRIALS)]
    headlines = [re.search(r"Test .*", verdict)[0] for verdict in verdicts]
    gains = sum("a gain beyond noise" in line for line in headlines)
    assert gains <= binom.ppf(0.99, TRIALS, ONE_SIDED)
    figures = [re.findall(r" is (\d+\.\d)", line) for line in headlines]
    score, chance = np.array(figures, float).mean(axis=0)
    assert abs(score - chance) < 5


def test_intervals_allow_for_the_gallery_that_all_queries_share():
    """As in class folders, a class's texts are one vector, so its text queries share their luck."""
    rng, rows, claims, trials = np.random.default_rng(0), np.arange(40), 0, 60
    baseline = [(find_part("rerankers", "none"), {})]
    for _ in range(trials):
        values = []
        for _model in range(2):
            images, texts = rng.normal(size=(40, 8)), rng.normal(size=(4, 8))[rows % 4]
            test = Collection.from_arrays(images, texts, rows % 4, None)
            gallery = Gallery(images, "t2i", ZeroShot().fit_collection(test), test)
            queries = rank_queries(gallery, test, baseline, gallery_noise=True)
            values.append((queries["ap"] + queries["gallery_effect"]).to_numpy())
        differences = values[0] - values[1]
        claims += abs(differences.mean()) > 1.96 * differences.std() / np.sqrt(len(rows))
    assert claims <= binom.ppf(0.99, trials, 2 * ONE_SIDED)


def test_an_items_effect_is_what_the_queries_lose_without_it():
    rng = np.random.default_rng(0)
    scores, relevant = rng.normal(size=(4, 9)), rng.random((4, 9)) < 0.4
    relevant[:, :2] = True

    def total(items):
        return sum(map(average_precision_score, relevant[:, items], scores[:, items]))

    expected = [total(np.arange(9)) - total(np.delete(np.arange(9), item)) for item in range(9)]
    assert item_effects(scores, relevant) == pytest.approx(expected)
