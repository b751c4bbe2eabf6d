"""Time and peak memory of every matcher and re-ranker, at 10,000 and 100,000 generated pairs.

A matcher is tuned over its default grid and fitted, as `fit_matcher` does. A re-ranker is tuned and
fitted on top of C3A. Each then ranks a gallery as large as the training set for 100 queries. Every
measurement has its own process, on one thread. Its mAP shows that the fit has learned the classes.
"""

import io
import multiprocessing
import resource
import time
from concurrent.futures import ProcessPoolExecutor
from contextlib import redirect_stderr, redirect_stdout
from itertools import product
from pathlib import Path
from typing import Annotated, Any

import numpy as np
import pandas as pd
import typer

from crossground import C3A
from crossground.retrieval.collection import Collection, Samples
from crossground.retrieval.evaluation.choice import Score
from crossground.retrieval.evaluation.queries import rank_queries
from crossground.retrieval.evaluation.tuning import Fold, Trial, Tuned, tune, tune_reranker
from crossground.retrieval.rerankers.base import Gallery
from crossground.runtime.process import limit_threads
from crossground.specs.catalogue import find_part, list_parts
from crossground.specs.parts import BASELINE

SIZES, QUERIES, FOLDS, DIRECTION = (10_000, 100_000), 100, 3, "i2t"
SHARES = {
    "balanced": np.full(10, 0.1),
    "dominant": np.array([0.91, *[0.01] * 9]),
    "thousand": np.full(1000, 0.001),
}
LIMIT_GB = 4


def generated(shape: str, count: int, width: int, seed: int) -> Collection:
    """A pair shares its class's centre and some noise. Every class has its exact share."""
    shares, rng = SHARES[shape], np.random.default_rng(seed)
    centres = np.random.default_rng(0).standard_normal((len(shares), width), np.float32)
    labels = rng.permutation(np.repeat(np.arange(len(shares)), np.rint(shares * count).astype(int)))
    shared = centres[labels] * (6 / width**0.5) + rng.standard_normal((count, width), np.float32)
    ids = np.arange(count).astype(str)
    images, texts = (
        Samples(
            shared + rng.standard_normal(shared.shape, np.float32), labels.astype(str), ids, ids
        )
        for _ in range(2)
    )
    return Collection(images, texts, texts[:0], aligned=True)


def tuned_c3a(training: Collection) -> Tuned:
    """With its default settings, so that little of a re-ranker's time is the matcher's."""
    folds = [
        Fold(
            C3A().fit_collection(fitted),
            fitted,
            [Trial.of(fitted, held, way) for way in ("i2t", "t2i")],
        )
        for fitted, held in training.sampled(0).folds(FOLDS, 0)
    ]
    return Tuned(C3A().fit_collection(training), Score(0, 0), folds, {})


def measure(kind: str, name: str, shape: str, count: int, width: int) -> dict[str, Any]:
    training, test = (generated(shape, count, width, seed) for seed in (1, 2))
    test.images = test.images[:QUERIES]
    reranker = find_part("rerankers", name if kind == "rerankers" else BASELINE)
    with redirect_stdout(io.StringIO()), redirect_stderr(io.StringIO()):
        if kind == "matchers":
            start, part = time.process_time(), find_part("matchers", name)
            tuned = tune(part.load(), training, part.settings(), FOLDS, 0)
        else:
            tuned, start = tuned_c3a(training), time.process_time()
        point, owner = {}, find_part("rerankers", reranker.tuned_as or reranker.name)
        if owner.settings().as_dict():
            point = tune_reranker(owner, owner.settings(), tuned, 0)[0][DIRECTION]
        fitted = time.process_time()
        gallery = Gallery(test.texts.vectors, DIRECTION, tuned.matcher, training)
        queries = rank_queries(gallery, test, [(reranker, point)])
    return {
        "fit_s": fitted - start,
        "rank_s": time.process_time() - fitted,
        "peak_gb": resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * 1024 / 1e9,
        "map": queries["ap"].mean(),
    }


def main(
    only: Annotated[list[str] | None, typer.Argument(help="Some parts' names.")] = None,
    width: int = 64,
    output: Path = Path("results/growth.parquet"),
) -> None:
    parts = [
        (kind, name)
        for kind in ("matchers", "rerankers")
        for name in list_parts(kind)
        if name != BASELINE and (not only or name in only)
    ]
    for kind, name in parts:
        find_part(kind, name).load()
    limit_threads(1)
    rows = []
    for (kind, name), shape, count in product(parts, SHARES, SIZES):
        with ProcessPoolExecutor(1, multiprocessing.get_context("fork")) as fresh:
            found = fresh.submit(measure, kind, name, shape, count, width).result()
        rows.append({"part": name, "classes": shape, "pairs": count, "width": width} | found)
        print(
            name, shape, count, *(f"{key} {value:.2f}" for key, value in found.items()), flush=True
        )
    (table := pd.DataFrame(rows)).to_parquet(output)
    if table["peak_gb"].max() >= LIMIT_GB:
        raise SystemExit(f"A part took {table['peak_gb'].max():.1f} GB")


if __name__ == "__main__":
    typer.run(main)
