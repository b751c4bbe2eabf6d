"""Times crossground against its peers, side by side on one thread, and checks that they agree.

Run it from the checkout after the subset preset, whose model and sentences it uses.
"""

import time
from collections.abc import Callable, Iterator
from itertools import islice
from pathlib import Path
from typing import Any

import numba
import numpy as np
import pandas as pd
import pyarrow as pa
import pytrec_eval
import ranx.metrics
import typer
from cca_zoo.linear import RidgeCCA
from numpy.testing import assert_allclose
from scipy.sparse.linalg import svds
from sklearn.linear_model import LogisticRegression

from crossground import CCA, average_precision
from crossground.localization.examples import Examples, SceneFiles
from crossground.localization.inference import scored_sentences
from crossground.localization.models.base import load_localizer
from crossground.localization.solvers.problem import (
    MatchingProblem,
    PairTerm,
    top_regions,
)
from crossground.localization.solvers.solving import load_solver
from crossground.retrieval.collection import Collection
from crossground.retrieval.rerankers.cross_specificity import fit_regressions
from crossground.runtime.process import limit_threads
from crossground.store.tables import write_table

SENTENCES = 150
SCHEMA = pa.schema(
    dict.fromkeys(("benchmark", "peer"), pa.string())
    | dict.fromkeys(("ours_s", "peer_s", "speedup"), pa.float64())
)
Timings = Iterator[tuple[str, float, float]]  # peer, our seconds, its seconds


def timed(work: Callable[[], Any], repeats: int = 1) -> tuple[Any, float]:
    """The result, and the least processor time of the repeats."""
    seconds = []
    for _ in range(repeats):
        start = time.process_time()
        result = work()
        seconds.append(time.process_time() - start)
    return result, min(seconds)


def structured_solver(run: Path) -> Timings:
    features = run / "features/flickr30k/modern"
    files: dict[str, Any] = {
        n: run / f"data/flickr30k/{n}.parquet" for n in ("images", "phrases", "relations")
    }
    files |= {
        "regions": list(features.glob("regions/*.safetensors")),
        "phrase_vectors": features / "phrases.safetensors",
    }
    model = load_localizer(run / "localization/flickr30k/modern/structured-main.safetensors")
    scored = scored_sentences(model, Examples(SceneFiles(**files), "test"), relations=True)
    related = (sentence.problem for *_, sentence in scored if sentence.problem.terms)
    return solver_timings(
        [problem.scaled(model.relation_weight) for problem in islice(related, SENTENCES)]
    )


def usual_sentence(run: Path) -> Timings:
    """Of the paper's shape: four phrases, 100 regions, and one relation within the top ten."""
    rng, problems = np.random.default_rng(0), []
    for weights in rng.normal(0.2, 0.15, (SENTENCES, 4, 100)):
        first, second = (top_regions(row, 10) for row in weights[:2])
        bonus = 0.1 * rng.random((10, 10))
        problems.append(MatchingProblem(weights, [PairTerm(0, 1, first, second, bonus)]))
    return solver_timings(problems)


def solver_timings(problems: list[MatchingProblem]) -> Timings:
    def values(name: str) -> tuple[np.ndarray, float]:
        solver = load_solver(name)
        choices, seconds = timed(lambda: list(map(solver, problems)), 3)
        return np.array(
            [p.value(choice) for p, choice in zip(problems, choices, strict=True)]
        ), seconds

    (exact, ours), (modelled, cvxpy), (searched, highs) = map(
        values, ("exact", "cvxpy_model", "lp_search")
    )
    assert_allclose(exact, modelled, atol=1e-5)
    assert (searched <= exact + 1e-9).all()  # the paper's search may miss the optimum
    yield "CVXPY with HiGHS", ours, cvxpy
    yield "highspy, one reused solver", ours, highs


def specificity_regressions(run: Path) -> Timings:
    """Wikipedia's size: 693 gallery items, with about 217 training samples a class."""
    rng = np.random.default_rng(0)
    positives, negatives = rng.normal(0.65, 0.12, (693, 217)), rng.normal(0.5, 0.12, (693, 217))
    inputs, targets = np.hstack([positives, negatives])[..., None], np.repeat([1, 0], 217)
    found, ours = timed(lambda: fit_regressions(positives, negatives, 1.0), 3)
    models, peer = timed(lambda: [LogisticRegression().fit(x, targets) for x in inputs], 3)
    assert_allclose(found, [[m.intercept_[0], m.coef_[0, 0]] for m in models], rtol=0.02)
    yield "scikit-learn loop", ours, peer


def cca(run: Path) -> Timings:
    rng, ridges = np.random.default_rng(0), [1e-3, 1e-2, 1e-1, 1.0]
    texts = rng.normal(size=(2173, 10))
    images = texts @ rng.normal(size=(10, 4096)) / 8 + rng.normal(size=(2173, 4096))
    training = Collection.from_arrays(images, texts, None, None)
    found, ours = timed(lambda: list(CCA.sweep(training, {"ridge": ridges})))
    # cca-zoo shrinks a covariance to (1 - c) C + c I, which is our ridge up to a scale.
    centred = [view - view.mean(axis=0) for view in (images, texts)]
    largest = np.array(
        [svds(view, 1, return_singular_vectors=False)[0] ** 2 / 2172 for view in centred]
    )
    shrinkages = [list(ridge * largest / (1 + ridge * largest)) for ridge in ridges]
    models, peer = timed(
        lambda: [RidgeCCA(10, shrinkage=c).fit([images, texts]) for c in shrinkages]
    )
    for ours_fitted, model in zip(found, models, strict=True):
        pairs = zip(
            (centred[0] @ ours_fitted.image_weights_).T,
            model.transform([images, texts])[0].T,
            strict=True,
        )
        assert_allclose([abs(np.corrcoef(a, b)[0, 1]) for a, b in pairs], 1, atol=1e-4)
    yield "cca-zoo", ours, peer


def mean_average_precision(run: Path) -> Timings:
    """The peers' times leave out building their inputs, and ranx's its sorting and compiling."""
    rng, names = np.random.default_rng(0), [str(n) for n in range(5000)]
    scores, labels = rng.random((5000, 5000)), rng.integers(20, size=5000)
    found, ours = timed(lambda: average_precision(scores, labels, labels), 3)
    relevant = [{names[n]: 1 for n in np.flatnonzero(labels == label)} for label in range(20)]
    judge = pytrec_eval.RelevanceEvaluator(
        {q: relevant[label] for q, label in zip(names, labels, strict=True)}, {"map"}
    )
    ranking = {
        q: dict(zip(names, row.tolist(), strict=True)) for q, row in zip(names, scores, strict=True)
    }
    expected, peer = timed(lambda: judge.evaluate(ranking))
    assert_allclose(found, [expected[q]["map"] for q in names], atol=1e-4)
    yield "pytrec_eval", ours, peer

    numba.set_num_threads(1)
    order = np.argsort(-scores, axis=1)
    ranked = np.stack([order, np.take_along_axis(scores, order, axis=1)], axis=2)
    members = (np.flatnonzero(labels == label) for label in labels)
    judged = numba.typed.List([np.column_stack([rows, np.ones(len(rows))]) for rows in members])
    by_ranx, peer = timed(lambda: ranx.metrics.average_precision(judged, ranked), 2)
    assert_allclose(found, by_ranx)
    yield "ranx", ours, peer


BENCHMARKS = {
    "structured_solver": structured_solver,
    "usual_sentence": usual_sentence,
    "specificity_regressions": specificity_regressions,
    "cca": cca,
    "map": mean_average_precision,
}


def main(
    run: Path = Path("results/subset"), output: Path = Path("results/benchmarks.parquet")
) -> None:
    limit_threads(1)
    rows = []
    for name, measure in BENCHMARKS.items():
        for peer, ours_s, peer_s in measure(run):
            rows.append((name, peer, ours_s, peer_s, peer_s / ours_s))
            print(
                f"{name}: {ours_s:.4g} s against {peer_s:.4g} s for {peer}, {peer_s / ours_s:.3g}x",
                flush=True,
            )
    write_table(output, pd.DataFrame(rows, columns=SCHEMA.names), SCHEMA)


if __name__ == "__main__":
    typer.run(main)
