"""Measures the jobs on classes on the groceries, against what a short script gives.

`DATA` holds `own/groceries.zip`. The steps are those of the rules `tune_images` and `fit_classes`.
Every constant was set on the photos of its `train` folder, so only those of `test` are scored.
"""

import tempfile
import zipfile
from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path
from typing import Annotated, NamedTuple

import numpy as np
import typer
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis
from sklearn.linear_model import LogisticRegression

from crossground import Classifier, average_precision
from crossground.data.class_names import wordings
from crossground.encoders.stored import image_vectors, text_vectors, token_places
from crossground.numerics.bootstrap import paired_gain
from crossground.numerics.lengths import unit
from crossground.retrieval.classifiers.class_model import ClassModel
from crossground.retrieval.collection import Samples
from crossground.retrieval.evaluation.class_choice import ClassTask, held_out_rows
from crossground.retrieval.evaluation.class_jobs import answers, name_precisions
from crossground.retrieval.tuners.splits import tune_split
from crossground.retrieval.tuners.training import HeadTuner
from crossground.serving.search.search_model import SearchModel
from crossground.store.place import store_folder

FOLDS, BATCH, BINS = 3, 4, 10
SCRIPTS = ("logistic", "lda", "nearest mean")


class Groceries(NamedTuple):
    model: SearchModel
    names: list[str]
    paths: np.ndarray
    photos: Samples
    classes: np.ndarray
    is_test: np.ndarray
    catalogue: np.ndarray
    worded: np.ndarray


def read(root: Path) -> Groceries:
    model = SearchModel(None, "auto", store_folder(), None)
    paths = sorted(root.glob("photos/*/*/*.jpg"))
    labels, rows = np.array([path.parent.name for path in paths]), np.arange(len(paths))
    names, classes = np.unique(labels, return_inverse=True)
    token_places(model.images, paths, BATCH)
    photos = Samples(image_vectors(model.images, paths, BATCH), labels, rows, rows)
    is_test = np.array([path.parent.parent.name == "test" for path in paths])
    catalogue = image_vectors(model.images, [root / f"products/{n}.jpg" for n in names], BATCH)
    texts = text_vectors(model.texts, [text for name in names for text in wordings(name)])
    worded = texts.reshape(len(names), -1, texts.shape[1])
    listed = np.array(paths)
    return Groceries(model, names.tolist(), listed, photos, classes, is_test, catalogue, worded)


def draws(data: Groceries, count: int, seeds: int) -> Iterator[tuple[np.ndarray, np.ndarray]]:
    """Training and test rows. `train` has only 10 of a class, so a draw of 10 may also take half of
    the test photos, and is tested on the other half."""
    for seed in range(seeds):
        rng, training, test = np.random.default_rng(seed), [], []
        for number in range(len(data.names)):
            pool, held = (
                np.flatnonzero((data.classes == number) & (data.is_test == side))
                for side in (False, True)
            )
            if count == len(pool):
                pool, held = np.append(pool, held[seed % 2 :: 2]), held[1 - seed % 2 :: 2]
            training += list(rng.permutation(pool)[:count])
            test += list(held)
        yield np.array(training), np.array(test)


def scripts(x: np.ndarray, y: np.ndarray, test: np.ndarray) -> dict[str, np.ndarray]:
    means = unit(np.array([x[y == number].mean(axis=0) for number in np.unique(y)]))
    scaled = [(rows - x.mean(axis=0)) / x.std(axis=0).mean() for rows in (x, test)]
    found = {
        "nearest mean": (test @ means.T).argmax(axis=1),
        "logistic": LogisticRegression(max_iter=1000).fit(scaled[0], y).predict(scaled[1]),
    }
    if len(x) > len(means):
        # With two photos of a class, the automatic shrinkage is zero, and the accuracy chance.
        shrinkage = "auto" if len(x) > 2 * len(means) else 0.5
        lda = LinearDiscriminantAnalysis(solver="lsqr", shrinkage=shrinkage)
        found["lda"] = lda.fit(x, y).predict(test)
    return found


def calibration_error(confidences: np.ndarray, right: np.ndarray) -> float:
    """The expected calibration error, over bins of equal width."""
    bins = np.minimum(confidences * BINS, BINS - 1).astype(int)
    return float(np.abs(np.bincount(bins, confidences - right)).sum() / len(right))


def catalogue_hits(model: ClassModel | None, data: Groceries, test: np.ndarray) -> np.ndarray:
    sides = (data.photos.vectors[test], data.catalogue)
    queries, products = (model.embed(rows) if model else rows for rows in sides)
    return (queries @ products.T).argmax(axis=1) == data.classes[test]


def one_draw(
    data: Groceries, rows: np.ndarray, test: np.ndarray, seed: int
) -> dict[str, np.ndarray]:
    """For each method, a value for each test photo."""
    training, true, vectors = data.photos[rows], data.classes[test], data.photos.vectors[test]
    spellings = {name: name for name in data.names}
    task = ClassTask(training, spellings, data.worded, held_out_rows(training, FOLDS, seed))
    tuner = HeadTuner(data.model.images, list(data.paths[np.append(rows, test)]), BATCH)
    tuned = tune_split(tuner, training, FOLDS, seed)
    frozen = task.choose({}).jobs
    served = task.choose({"head": tuned}).jobs if tuned else frozen
    seen = tuned.test if tuned and served.tuned else vectors
    tested = task.test(served, data.photos[test], seen).groupby("job")
    found = scripts(training.vectors, data.classes[rows], vectors)
    values = {name: guessed == true for name, guessed in found.items()}
    gallery = task.pictures(data.photos[test])
    bare = [name_precisions(m, gallery, data.names, data.worded, 0) for m in (None, served.by_name)]
    linear = LogisticRegression(C=100, max_iter=1000).fit(training.vectors, data.classes[rows])
    numbers = np.arange(len(data.names))
    by_script = average_precision(linear.predict_proba(vectors).T, numbers, true).mean()
    # The catalogue's pictures as one more training photo of each class.
    products = Samples(data.catalogue, np.array(data.names), -1 - numbers, -1 - numbers)
    both = training + products
    shown = ClassTask(both, spellings, data.worded, held_out_rows(both, FOLDS, seed)).choose({})
    return values | {
        "names alone": tested.get_group("classify")["baseline_value"].to_numpy(),
        "frozen": answers(frozen.classifier, vectors) == true,
        "served": tested.get_group("classify")["value"].to_numpy(),
        "confidence": served.classifier.membership(seen).max(axis=1),
        "tuning chosen": np.full(len(test), bool(served.tuned)),
        "catalogue, zero-shot": catalogue_hits(None, data, test),
        "catalogue": catalogue_hits(served.by_photo, data, test),
        "catalogue, trained on too": catalogue_hits(shown.jobs.by_photo, data, test),
        "bare name mAP, zero-shot": bare[0],
        "bare name mAP": bare[1],
        "name mAP of a logistic regression": np.full(len(test), by_script),
        "mAP of all wordings": tested.get_group("by_name")["value"].to_numpy(),
    }


def report(title: str, data: Groceries, splits: list[tuple[np.ndarray, np.ndarray]]) -> None:
    found = defaultdict(list)
    for seed, (rows, test) in enumerate(splits):
        for name, of_draw in one_draw(data, rows, test, seed).items():
            found[name].append(of_draw.astype(float))
    values = {name: np.concatenate(parts) for name, parts in found.items()}
    photos = np.concatenate([test for _, test in splits])
    best = max((name for name in SCRIPTS if name in values), key=lambda name: values[name].mean())
    print(f"\n{title}: {len(splits)} draws, {len(photos)} answers")
    for name, of_method in values.items():
        print(f"  {name}: {100 * of_method.mean():.1f}")
    for baseline in (best, "names alone", "frozen"):
        gain = np.multiply(100, paired_gain(values["served"] - values[baseline], photos))
        fewer = 1 - (1 - values["served"].mean()) / (1 - values[baseline].mean())
        print("  over {}: {:+.1f} ({:+.1f} to {:+.1f});".format(baseline, *gain), end=" ")
        print(f"{fewer:.0%} fewer errors")
    error = calibration_error(values["confidence"], values["served"])
    print(f"  calibration error: {100 * error:.1f}", flush=True)


def zero_shot(root: Path, names: list[str]) -> None:
    """Through `Classifier`, as the command calls it."""
    found = Classifier().classify(root / "photos/test", names).predictions
    right = np.array([photo.label == photo.given_label for photo in found])
    error = calibration_error(np.array([photo.confidence for photo in found]), right)
    without = np.mean([photo.label is None for photo in found])
    print(f"Zero-shot: {right.mean():.1%} right, {without:.1%} none; calibration error {error:.1%}")


def main(
    folder: Annotated[Path, typer.Argument(metavar="DATA")],
    seeds: int = 4,
    shots: Annotated[list[int] | None, typer.Option(help="Photos of a class; may repeat.")] = None,
) -> None:
    with tempfile.TemporaryDirectory() as scratch:
        zipfile.ZipFile(folder / "own/groceries.zip").extractall(scratch)
        data = read(root := Path(scratch, "groceries"))
        zero_shot(root, data.names)
        if not shots:
            given = np.flatnonzero(~data.is_test), np.flatnonzero(data.is_test)
            report("The data set's own split, 10 photos a class", data, [given])
        for count in shots or (10, 4, 2, 1):
            report(f"{count} photos a class", data, list(draws(data, count, seeds)))


if __name__ == "__main__":
    typer.run(main)
