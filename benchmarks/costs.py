"""Measures the heavy rules' processor time, beside what `crossground check` expects of them.

Run it in the folder of a run of the subset preset. `finished` reads that run's benchmark files.
`slices` times each heavy rule on a few of its photos. What the preset lacks is generated at its
real size: VGG-16's weights, and the features for the paper's localizer.
"""

import multiprocessing
import re
import resource
import tempfile
import time
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
import pyarrow as pa
import typer

from crossground.data.boxes import from_unit
from crossground.demo.networks import write_seeded_network
from crossground.encoders import stored
from crossground.encoders.phrase_extraction import write_phrase_vectors
from crossground.encoders.recipe import Recipe
from crossground.encoders.regions.fast_rcnn import FastRcnnRegions, TuningSettings
from crossground.encoders.scene_inputs import pictures_of, with_boxes
from crossground.localization.examples import Examples, SceneFiles
from crossground.localization.language.relations import RELATIONS, relation_table
from crossground.localization.training import fast_rcnn_tuning
from crossground.localization.training.initial_cca import fit_initial_cca
from crossground.localization.training.loop import train
from crossground.localization.training.stages import new_localizer
from crossground.pipeline.checks.duration import work_by_run
from crossground.pipeline.plans import costs
from crossground.pipeline.plans.sizes import Size, size_of
from crossground.pipeline.plans.sources import Sources
from crossground.runtime.process import keep_freed_memory, limit_threads
from crossground.specs.experiments import Run, runs
from crossground.specs.home import HOME
from crossground.specs.loading import load_config, read_config
from crossground.specs.parts import Role
from crossground.store.shards import Shards, write_shard
from crossground.store.tables import read_table, write_table

SCENES = Path("results/subset/data/flickr30k")
TRAINING_IMAGES, PROPOSALS, REGION_WIDTH, PHRASE_WIDTH = 100, 100, 4096, 6000
PAPER = Run(
    load_config({"features": {"paper": {"regions": {"checkpoint": None}}}}), "flickr30k", "paper"
)

ENCODED: dict[tuple[str, Role], int] = {
    ("paper", "images"): 16,
    ("paper", "regions"): 8,
    ("classic", "images"): 16,
    ("classic", "regions"): 16,
    ("modern", "images"): 16,
    ("modern", "texts"): 32,
    ("modern", "regions"): 8,
    ("modern", "phrases"): 64,
}

app = typer.Typer()


class Slice(NamedTuple):
    name: str
    work: Callable[[], Any]
    expected_seconds: float


@app.command()
def finished() -> None:
    """The jobs of the subset preset that have ended. Start it with an empty feature store."""
    sources, rows = Sources(load_config(read_config(HOME / "config/subset.yaml"))), []
    expected = work_by_run(sources, reusing=False)
    for run in runs(sources.config):
        for rule, work in expected[run.dataset, run.features].items():
            start = Path(sources.paths.results, "benchmarks", rule, run.dataset, run.features)
            paths = [*start.rglob("*.tsv"), *start.parent.glob(f"{start.name}.tsv")]
            if paths:
                jobs = pd.concat(pd.read_csv(path, sep="\t", na_values="-") for path in paths)
                share = len(jobs) / work.jobs
                seconds = jobs["cpu_time"].sum(), work.seconds * share
                rows.append(
                    (run.dataset, run.features, rule, share, *seconds, jobs["max_rss"].max())
                )
    columns = ["dataset", "features", "rule", "done", "measured_s", "expected_s", "peak_mb"]
    table = pd.DataFrame(rows, columns=columns)
    print(table.round(1).to_string(index=False))
    print(table[["measured_s", "expected_s"]].sum().round().to_string())


@app.command()
def slices(only: str = "") -> None:
    """All take about five processor minutes. `--only` is a pattern for the names of some."""
    limit_threads(1)
    makers: dict[str, Callable[[Path], Slice]] = {
        f"encode {features} {role}": partial(encoding, features, role, count)
        for (features, role), count in ENCODED.items()
    }
    makers |= {maker.__name__: maker for maker in (tune_fast_rcnn, fit_cca, train_bipartite)}
    fresh = ProcessPoolExecutor(1, multiprocessing.get_context("spawn"), max_tasks_per_child=1)
    with fresh, tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch)
        write_seeded_network(folder / "vgg", "vgg16", 0, 224)
        write_scenes(folder)
        for name in (name for name in makers if re.search(only, name)):
            print(fresh.submit(timed, makers[name], folder).result(), flush=True)


def timed(make_slice: Callable[[Path], Slice], folder: Path) -> str:
    limit_threads(1)
    keep_freed_memory()
    name, work, expected = make_slice(folder)
    start = time.process_time()
    work()
    seconds = time.process_time() - start
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * 1024 / 1e9  # Linux's unit
    return f"{name}: {seconds:.1f} s, expected {expected:.1f} s; {peak:.1f} GB"


def write_scenes(folder: Path) -> None:
    """Real photos, sentences and true boxes, with random proposals and features."""
    rng, images = np.random.default_rng(0), read_table(SCENES / "images.parquet")
    images = pd.concat(
        [images.query("split == 'train'")[:TRAINING_IMAGES], images.query("split == 'val'")[:2]]
    )
    phrases, sentences = (
        table[table["image_id"].isin(images["image_id"])]
        for table in (read_table(SCENES / f"{name}.parquet") for name in ("phrases", "sentences"))
    )
    write_table(folder / "images", images, pa.Schema.from_pandas(images, preserve_index=False))
    write_table(folder / "relations", relation_table(sentences), RELATIONS)
    proposed = [
        from_unit(np.sort(rng.random((PROPOSALS, 2, 2)), axis=1).reshape(-1, 4), *picture.size)
        for picture in pictures_of(images)
    ]
    ids = list(images["image_id"])
    write_shard(folder / "proposals", ids, {"boxes": np.vstack(proposed)}, [PROPOSALS] * len(ids))
    blocks = [picture.boxes for picture in pictures_in(folder)]
    annotated = np.concatenate([np.arange(len(block)) >= PROPOSALS for block in blocks])
    vectors = rng.standard_normal((len(annotated), REGION_WIDTH), np.float32).astype(np.float16)
    arrays = {"boxes": np.vstack(blocks), "annotated": annotated, "vectors": vectors}
    write_shard(folder / "regions", ids, arrays, list(map(len, blocks)))
    texts = sorted(set(phrases["text"]))
    vectors = rng.standard_normal((len(texts), PHRASE_WIDTH), np.float32).astype(np.float16)
    write_shard(folder / "phrase_vectors", texts, {"vectors": vectors}, by_text=True)


def pictures_in(folder: Path) -> list[stored.Picture]:
    tables = read_table(folder / "images"), read_table(SCENES / "phrases.parquet")
    return list(with_boxes(*tables, Shards([folder / "proposals"])))


def examples_in(folder: Path, split: str) -> Examples:
    files = SceneFiles(
        folder / "images",
        SCENES / "phrases.parquet",
        folder / "relations",
        [folder / "regions"],
        folder / "phrase_vectors",
    )
    return Examples(files, split)


def encoding(features: str, role: Role, count: int, folder: Path) -> Slice:
    """The model is loaded before the clock starts."""
    run, sources = Run(PAPER.config, "flickr30k", features), Sources(PAPER.config)
    settings = run.parts.encoders()[role]
    files = {"model": str(folder / "vgg")} if features == "paper" else sources.assets(settings)
    recipe = Recipe(role, settings, folder / "store", files, stateless=role == "phrases")
    assert recipe.encoder and recipe.namespace
    pictures, batch = pictures_in(folder)[:count], run.config.batch_size
    sentences = read_table(SCENES / "sentences.parquet")
    sentences = sentences[sentences["image_id"].isin([picture.image_id for picture in pictures])]
    work: dict[Role, Callable[[], Any]] = {
        "images": lambda: stored.image_vectors(recipe, [row.path for row in pictures], batch),
        "texts": lambda: stored.text_vectors(recipe, list(sentences["text"][:count])),
        "regions": lambda: stored.region_places(recipe, pictures, batch),
        "phrases": lambda: write_phrase_vectors(folder / "encoded", recipe, sentences),
    }
    if role == "regions" and recipe.record.proposes_boxes:
        pictures = [stored.Picture(row.path, row.size) for row in pictures]
    expected = costs.encoding(run, role, Size(count, count)).matrix_seconds
    return Slice(f"{costs.ENCODING_RULES[role]}, {features}, {count} items", work[role], expected)


def tune_fast_rcnn(folder: Path) -> Slice:
    schedule = TuningSettings(steps=2)
    settings = PAPER.encoders["regions"].model_copy(
        update={"model": str(folder / "vgg"), "tuning": schedule}
    )
    model = fast_rcnn_tuning.FastRcnn(FastRcnnRegions(settings, "cpu", "float32"), 20)  # type: ignore[arg-type]
    photos = [
        fast_rcnn_tuning.Photo(
            path, size, boxes[:proposed], boxes[proposed:], np.ones(len(boxes) - proposed, int)
        )
        for path, size, _, boxes, proposed in pictures_in(folder)[:4]
    ]
    expected = costs.tuning(settings)["tune_fast_rcnn"].matrix_seconds
    return Slice(
        "tune_fast_rcnn, 2 steps", lambda: fast_rcnn_tuning.tune(model, photos, schedule), expected
    )


def fit_cca(folder: Path) -> Slice:
    training = examples_in(folder, "train")
    expected = costs.work_of(PAPER, Size(TRAINING_IMAGES, 0), 1)["fit_cca"].seconds
    name = f"fit_cca, paper, {TRAINING_IMAGES} images"
    return Slice(name, lambda: fit_initial_cca(training, 4096, 1e-4, "cpu"), expected)


def train_bipartite(folder: Path) -> Slice:
    training, validation = (examples_in(folder, split) for split in ("train", "val"))
    settings, rng = PAPER.variants["main"], np.random.default_rng(0)
    start = {
        f"{name}_map.weight": rng.standard_normal((4096, width), np.float32)
        for name, width in (("phrase", PHRASE_WIDTH), ("region", REGION_WIDTH))
    }
    model = new_localizer(settings, training, start, 0, "cpu")
    whole = costs.work_of(PAPER, size_of(PAPER), 1)["train_bipartite"].seconds
    expected = whole * TRAINING_IMAGES / size_of(PAPER).images / settings.bipartite_epochs
    name = f"train_bipartite, paper, an epoch of {TRAINING_IMAGES} images"
    return Slice(name, lambda: train(model, training, validation, settings, 1, 0), expected)


if __name__ == "__main__":
    app()
