"""Times the subset's retrieval fits and rankings against release 6b5ac25, on one thread.

    python benchmarks/fits.py compare FOLDER

FOLDER is a checkout of that release. Run this after the subset preset, whose features both versions
read. Each does the work of the rules fit_classifiers, fit_matcher and rank, with the release's
methods and its rule of choosing by mAP alone. Imports and files are not timed.
"""

import contextlib
import io
import json
import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from importlib import import_module
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import typer

# Data set, features, whether they share a space, and how many splits the preset has.
RUNS = (
    ("wikipedia", "published", False, 1),
    ("pascal50s", "classic", False, 5),
    ("pascal50s", "modern", True, 5),
    ("pascal_sentences", "modern", True, 5),
)
MATCHERS = ("cca", "sm", "c3a", "mva", "bitr", "zero_shot", "posterior")
RERANKERS = ("none", "cross_specificity", "label_control", "predicted_labels", "class_evidence")
PENALTIES, FOLDS = (0.01, 0.1, 1, 10, 100), 3
SPLITS, SIDES = ("train", "val", "test"), ("images", "texts", "captions")
FIELDS = ("vectors", "labels", "groups", "ids")
AGREEMENT = 0.005  # of mAP; iterative fits stop at slightly different points

Steps = Iterator[tuple[str, str, dict[str, Any]]]  # rule, matcher and answers, as each ends
app = typer.Typer()


def collections(arrays: Any, collection: Any, samples: Any, aligned: bool) -> dict[str, Any]:
    return {
        split: collection(
            *(samples(*(arrays[f"{split} {side} {own}"] for own in FIELDS)) for side in SIDES),
            aligned,
        )
        for split in SPLITS
    }


def answers(queries: pd.DataFrame, specificity: pd.DataFrame) -> dict[str, Any]:
    maps = queries.groupby(["reranker", "direction"])["ap"].mean()
    return {"values": [*maps, specificity["specificity"].mean()]}


def released(arrays: Any, aligned: bool, names: list[str], seed: int) -> Steps:
    from crossground.parts import load_part
    from crossground.retrieval.class_evidence import ClassEvidence
    from crossground.retrieval.specificity import CrossSpecificity
    from crossground.retrieval.tuning import tune, tune_penalties

    evaluation, old = (
        import_module(f"crossground.retrieval.{n}") for n in ("evaluation", "collection")
    )
    parts = collections(arrays, old.Collection, old.Side, aligned)
    kinds = {name: load_part("retrieval.matchers", name) for name in names}
    yield "import", "", {}
    evidence = ClassEvidence.fit(parts["train"], seed)
    yield "fit_classifiers", "", {"settings": evidence.settings}
    for name, kind in kinds.items():
        matcher, score, folds = tune(kind, parts["train"], {}, FOLDS, seed)
        chosen = tune_penalties(folds, PENALTIES, seed)
        yield "fit_matcher", name, {"values": [score], "settings": [matcher.get_params(), chosen]}
        fitted = {direction: CrossSpecificity(c, seed) for direction, c in chosen.items()}
        queries = evaluation.rank_queries(
            matcher, evidence, parts["train"], parts["test"], RERANKERS, fitted
        )
        yield "rank", name, answers(queries, evaluation.automated_specificity(matcher, parts))


def current(arrays: Any, aligned: bool, names: list[str], seed: int) -> Steps:
    from crossground.retrieval.classifiers.evidence import ClassEvidence
    from crossground.retrieval.collection import DIRECTIONS, Collection, Samples
    from crossground.retrieval.evaluation.queries import automated_specificity, rank_queries
    from crossground.retrieval.evaluation.tuning import tune, tune_reranker
    from crossground.retrieval.rerankers.base import Gallery
    from crossground.specs.catalogue import find_part

    parts = collections(arrays, Collection, Samples, aligned)
    records = [find_part("matchers", name) for name in names]
    rerankers = [find_part("rerankers", name) for name in RERANKERS]
    for record in records + rerankers:
        record.load()
    specificity = find_part("rerankers", "cross_specificity")
    yield "import", "", {}
    evidence = ClassEvidence.fit(parts["train"], seed)
    yield "fit_classifiers", "", {"settings": evidence.settings}
    for record in records:
        tuned = tune(record.load(), parts["train"], record.settings(), FOLDS, seed, False)
        points = tune_reranker(specificity, specificity.settings(), tuned, seed)[0]
        settings = [tuned.matcher.get_params(), {way: own["c"] for way, own in points.items()}]
        yield "fit_matcher", record.name, {"values": [tuned.score.map], "settings": settings}
        frames = []
        for direction, (_, searched) in DIRECTIONS.items():
            items = parts["test"].samples(searched).vectors
            gallery = Gallery(items, direction, tuned.matcher, parts["train"], seed, evidence)
            chosen = [
                (own, points[direction] if specificity.name in (own.name, own.tuned_as) else {})
                for own in rerankers
            ]
            frames.append(rank_queries(gallery, parts["test"], chosen))
        scores = automated_specificity(tuned.matcher, parts)
        yield "rank", record.name, answers(pd.concat(frames), scores)


@app.command(hidden=True)
def work(version: str, features: Path, seed: int) -> None:
    """Prints each step's processor time and answers."""
    arrays, rows, start = dict(np.load(features)), [], 0.0
    aligned = bool(arrays["aligned"])
    names = [name for name in MATCHERS if aligned or name != "zero_shot"]
    steps = {"released": released, "current": current}[version]
    with contextlib.redirect_stdout(io.StringIO()):
        for rule, matcher, found in steps(arrays, aligned, names, seed):
            seconds = time.process_time() - start
            rows.append({"rule": rule, "matcher": matcher, "seconds": seconds} | found)
            start = time.process_time()
    print(json.dumps(rows[1:]))


def save_features(
    path: Path, run: Path, dataset: str, features: str, aligned: bool, seed: int
) -> None:
    from crossground.retrieval.loading import SampleFiles, load_collection

    tables = run / "data" / dataset / ("published" if features == "published" else "raw")
    if features == "published":
        images, texts = [tables / "images.safetensors"], [tables / "texts.safetensors"]
    else:
        shards = run / "features" / dataset / features
        images = list(shards.glob("images/*.safetensors"))
        texts = list(shards.glob("texts/*.safetensors" if aligned else f"topics/texts-{seed}.*"))
    first, second, split = (tables / f"{n}.parquet" for n in ("images", "texts", f"split-{seed}"))
    files = SampleFiles(first, second, split, images, texts)
    arrays = {
        f"{name} {side} {field}": getattr(getattr(part, side), field)
        for name in SPLITS
        for part in [load_collection(files, name)]
        for side in SIDES
        for field in FIELDS
    }
    np.savez(path, aligned=aligned, **arrays)


def measure(version: str, checkout: Path, features: Path, seed: int) -> pd.DataFrame:
    threads = dict.fromkeys(("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS"), "1")
    printed = subprocess.check_output(
        [sys.executable, __file__, "work", version, str(features), str(seed)],
        env=os.environ | threads | {"PYTHONPATH": str(checkout / "workflow")},
    )
    return pd.DataFrame(json.loads(printed))


def side_by_side(before: pd.DataFrame, after: pd.DataFrame) -> pd.DataFrame:
    values = zip(before["values"], after["values"], strict=True)
    return before[["rule", "matcher"]].assign(
        released_s=before["seconds"],
        current_s=after["seconds"],
        moved=[np.abs(np.subtract(*pair)).max() for pair in values],
        other_settings=before["settings"].notna() & (before["settings"] != after["settings"]),
    )


@app.command()
def compare(release: Path, run: Path = Path("results/subset"), seed: int = 0) -> None:
    """Times one split of each data set. The total counts it once for each split of the preset."""
    frames = []
    for dataset, features, aligned, splits in RUNS:
        with tempfile.TemporaryDirectory() as scratch:
            path, own_seed = Path(scratch, "features.npz"), seed % splits
            save_features(path, run, dataset, features, aligned, own_seed)
            before = measure("released", release, path, own_seed)
            after = measure("current", Path(__file__).parents[1], path, own_seed)
        frames.append(side_by_side(before, after).assign(splits=splits))
        print(f"{dataset}, {features}\n{frames[-1].round(5).to_string(index=False)}", flush=True)
    table = pd.concat(frames)
    before, after = (table[name] @ table["splits"] for name in ("released_s", "current_s"))
    print(f"{after:.1f} s against {before:.1f} s: {after / before:.3f} of the time")
    if table["moved"].max() > AGREEMENT:
        sys.exit(f"An answer moved by {table['moved'].max():.4f}")


if __name__ == "__main__":
    app()
