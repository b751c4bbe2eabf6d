"""Measures time and peak memory at full size, on generated features.

Localization uses the real Flickr30K Entities annotations. The features are noise, so nothing here
says anything about accuracy. Each stage runs in a fresh process on one thread.
"""

import multiprocessing
import resource
import tempfile
import time
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import typer

from crossground import C3A
from crossground.data.boxes import enclose, from_unit
from crossground.data.files import Files
from crossground.data.formats.flickr30k import read_scenes
from crossground.data.scenes import build_tables
from crossground.errors import Faults
from crossground.localization.evaluation import accuracy
from crossground.localization.evaluation.methods import localize
from crossground.localization.examples import Examples, SceneFiles
from crossground.localization.language.relations import RELATIONS, relation_table
from crossground.localization.models.base import load_localizer, save_localizer
from crossground.localization.models.linear import LinearSettings
from crossground.localization.training.initial_cca import fit_initial_cca
from crossground.localization.training.loop import train
from crossground.localization.training.stages import new_localizer, train_structured
from crossground.retrieval.collection import Collection
from crossground.retrieval.evaluation.queries import rank_queries
from crossground.retrieval.rerankers.base import Gallery
from crossground.runtime.process import limit_threads
from crossground.sources.unpack import unpack
from crossground.specs.catalogue import find_part
from crossground.store.arrays import read_arrays, write_arrays
from crossground.store.shards import shard_slice, write_shard
from crossground.store.tables import read_table, write_table

SHARDS, PROPOSALS, PHRASE_WIDTH, EMBEDDING = 64, 100, 512, 64
SETTINGS = LinearSettings(kind="linear", structured_epochs=1)
SCHEMA = pa.schema(
    {"stage": pa.string(), "features": pa.string()}
    | dict.fromkeys(("share", "seconds", "cpu_seconds", "peak_gb"), pa.float64())
)


def files_in(folder: Path) -> dict[str, Any]:
    names = ("images", "sentences", "phrases", "corpus", "relations", "phrase_vectors")
    return {n: folder / n for n in names} | {
        "regions": [folder / f"shard{n}" for n in range(SHARDS)]
    }


def examples(folder: Path, split: str) -> Examples:
    return Examples(SceneFiles(*map(files_in(folder).__getitem__, SceneFiles._fields)), split)


def generate(folder: Path, annotations: Path, share: float, width: int) -> None:
    """`share` of each official split, with noise for features."""
    files, rng, faults = files_in(folder), np.random.default_rng(0), Faults(annotations)
    subset = {
        "train": round(29_783 * share),
        "val": round(1000 * share),
        "test": round(1000 * share),
    }
    lists = [annotations / f"{split}.txt" for split in subset]
    tables = build_tables(
        read_scenes(Files([*lists, folder.parent / "raw"]), subset, faults)[0], faults
    )
    tables.write(*(files[name] for name in ("images", "sentences", "phrases", "corpus")))
    write_table(files["relations"], relation_table(tables.sentences), RELATIONS)
    texts = sorted(set(tables.phrases["text"]))
    noise = rng.standard_normal((len(texts), PHRASE_WIDTH), np.float32).astype(np.float16)
    write_shard(files["phrase_vectors"], texts, {"vectors": noise}, by_text=True)
    truths: dict[str, set[tuple[int, ...]]] = {key: set() for key in tables.images["image_id"]}
    for key, boxes in zip(tables.phrases["image_id"], tables.phrases["boxes"], strict=True):
        truths[key] |= {tuple(enclose(boxes))} if boxes else set()
    pool = rng.standard_normal((20_000, width), np.float32).astype(np.float16)
    for number, path in enumerate(files["regions"]):
        images, blocks = tables.images.iloc[shard_slice(len(tables.images), number, SHARDS)], []
        for image in images.itertuples():
            proposed = from_unit(
                np.sort(rng.random((PROPOSALS, 2, 2)), axis=1).reshape(-1, 4),
                image.width,
                image.height,
            )
            blocks.append(
                np.vstack([proposed, *(truths[image.image_id] if image.split != "test" else ())])
            )
        boxes, annotated = (
            np.vstack(blocks),
            np.concatenate([np.arange(len(b)) >= PROPOSALS for b in blocks]),
        )
        arrays = {
            "boxes": boxes,
            "annotated": annotated,
            "vectors": pool[rng.integers(len(pool), size=len(boxes))],
        }
        write_shard(path, list(images["image_id"]), arrays, list(map(len, blocks)))


def cca(folder: Path) -> None:
    write_arrays(folder / "cca", fit_initial_cca(examples(folder, "train"), EMBEDDING, 0.01, "cpu"))


def bipartite_epoch(folder: Path) -> None:
    training, validation = (examples(folder, split) for split in ("train", "val"))
    model = new_localizer(SETTINGS, training, read_arrays(folder / "cca")[0], 0, "cpu")
    train(model, training, validation, SETTINGS, 1, 0)
    save_localizer(folder / "bipartite", model)


def structured_epoch(folder: Path) -> None:
    training, validation = (examples(folder, split) for split in ("train", "val"))
    model = load_localizer(folder / "bipartite")
    train_structured(model, training, validation, SETTINGS, [0.1], 0)
    save_localizer(folder / "structured", model)


def evaluation(folder: Path) -> None:
    files = files_in(folder)
    boxes = localize(
        "structured", "linear", str(folder / "structured"), examples(folder, "test"), "exact"
    )
    phrases = accuracy.scored_phrases(
        *(read_table(files[n]) for n in ("images", "phrases", "relations"))
    )
    accuracy.localization_metrics(
        accuracy.find_hits(phrases, boxes).assign(dataset="", features="", method="")
    )


def large_gallery() -> None:
    """Cross-specificity and mAP for 10,000 queries over 100,000 items of 100 classes."""
    rng = np.random.default_rng(0)
    centres = rng.normal(size=(100, 64))

    def samples(*counts: int) -> Collection:
        labels = [rng.integers(100, size=count) for count in counts]
        images, texts = (centres[side] + 2 * rng.normal(size=(len(side), 64)) for side in labels)
        return Collection.from_arrays(images, texts, *labels)

    training, test = samples(5000, 5000), samples(10_000, 100_000)
    gallery = Gallery(test.texts.vectors, "i2t", C3A().fit_collection(training), training)
    parts = [find_part("rerankers", name) for name in ("none", "cross_specificity")]
    rank_queries(gallery, test, [(part, {}) for part in parts])


def measured(stage: Callable[..., None], *arguments: Any) -> dict[str, Any]:
    limit_threads(1)
    wall, cpu = time.perf_counter(), time.process_time()
    stage(*arguments)
    return {
        "stage": stage.__name__,
        "seconds": time.perf_counter() - wall,
        "cpu_seconds": time.process_time() - cpu,
        "peak_gb": resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * 1024 / 1e9,  # Linux's unit
    }


def main(annotations: Path, width: int = 4096, output: Path = Path("results/size.parquet")) -> None:
    """ANNOTATIONS is a folder with Flickr30K's split lists and its annotations archive."""
    rows = []
    fresh = ProcessPoolExecutor(1, multiprocessing.get_context("spawn"), max_tasks_per_child=1)

    def record(share: float, features: str, stage: Callable[..., None], *arguments: Any) -> None:
        rows.append(
            fresh.submit(measured, stage, *arguments).result()
            | {"share": share, "features": features}
        )
        print(rows[-1], flush=True)

    with fresh, tempfile.TemporaryDirectory(dir=output.parent) as scratch:
        unpack(next(annotations.glob("annotations.*")), Path(scratch, "raw"), 1)
        for share in (0.1, 1.0):
            folder = Path(scratch, str(share))
            fresh.submit(generate, folder, annotations, share, width).result()
            for stage in (cca, bipartite_epoch, structured_epoch, evaluation):
                record(share, f"generated, {width} wide", stage, folder)
        record(1.0, "generated, 64 wide", large_gallery)
    write_table(output, pd.DataFrame(rows), SCHEMA)


if __name__ == "__main__":
    typer.run(main)
