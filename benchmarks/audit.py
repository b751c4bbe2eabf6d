"""Plants faults in a tenth of a table's rows, and measures how many the audit finds.

`DATA` holds `pascal50s/` and `own/concadia.zip`. With --develop, the texts are other ones of the
same pictures: those on which the audit's constants were set.
"""

import tempfile
import zipfile
from pathlib import Path

import numpy as np
import pandas as pd
import typer
from cleanlab.rank import get_label_quality_scores
from sklearn.linear_model import LogisticRegressionCV
from sklearn.metrics import roc_auc_score
from sklearn.model_selection import cross_val_predict

from crossground.data.files import Files
from crossground.data.pictures.images import load_image
from crossground.data.reading import read_dataset
from crossground.encoders.stored import image_vectors, text_vectors
from crossground.retrieval.audit.copies import find_originals
from crossground.retrieval.audit.labels import label_doubts
from crossground.retrieval.audit.pairs import mismatch, vagueness
from crossground.serving.models.pretrained import DEFAULT_MODEL
from crossground.serving.search.search_model import SearchModel
from crossground.specs.catalogue import parse_settings
from crossground.store.place import store_folder

DRAWS, LABEL_DRAWS = 20, 3
GENERAL_WORDS = ("photo", "picture", "image", "view", "scene")


def tenth(count: int, seed: int) -> np.ndarray:
    return np.random.default_rng(seed).permutation(count)[: count // 10]


def found_share(scores: np.ndarray, planted: np.ndarray) -> float:
    """The share of the worst tenth that is planted."""
    return float(np.isin(np.argsort(-scores, kind="stable")[: len(planted)], planted).mean())


def swapped_captions(x: np.ndarray, y: np.ndarray) -> str:
    rows, shares = np.arange(len(x)), []
    for seed in range(DRAWS):
        planted, texts = tenth(len(x), seed), y.copy()
        texts[planted] = y[np.roll(planted, 1)]
        scores = mismatch(texts, x, rows, rows), -np.vecdot(texts, x)
        shares.append([found_share(score, planted) for score in scores])
    return "{:.3f}; by similarity alone, {:.3f}".format(*np.mean(shares, axis=0))


def vague_captions(model: SearchModel, x: np.ndarray, y: np.ndarray, words: np.ndarray) -> str:
    rows, general, shares = np.arange(len(x)), text_vectors(model.texts, list(words)), []
    for seed in range(DRAWS):
        planted, texts = tenth(len(x), seed), y.copy()
        texts[planted] = general[planted]
        shares.append(found_share(vagueness(texts, x, rows, rows), planted))
    return f"{np.mean(shares):.3f}"


def copies(model: SearchModel, x: np.ndarray, paths: list[str], folder: Path, seed: int) -> str:
    planted, rng = tenth(len(x), seed), np.random.default_rng(seed)
    made = [str(folder / f"copy-{number}.jpg") for number in planted]
    for number, path in zip(planted, made, strict=True):
        image = load_image(paths[number])
        size = np.round(np.multiply(image.size, rng.uniform(0.3, 0.9))).astype(int).tolist()
        image.resize(size).save(path, quality=int(rng.integers(30, 80)))
    originals = find_originals(np.vstack([x, image_vectors(model.images, made, 4)]), paths + made)
    others = (originals[: len(x)] != np.arange(len(x))).sum()
    found = (originals[len(x) :] == originals[planted]).sum()
    return f"{found} of {len(planted)} found; {others} other pictures were grouped"


def wrong_labels(x: np.ndarray, y: np.ndarray, labels: np.ndarray) -> str:
    classes, true = np.unique(labels, return_inverse=True)
    rows, both, areas = np.arange(len(x)), np.hstack([x, y]), []
    for seed in range(LABEL_DRAWS):
        planted, given = tenth(len(x), seed), true.copy()
        given[planted] += np.random.default_rng(seed).integers(1, len(classes), len(planted))
        given %= len(classes)
        classifier = LogisticRegressionCV(
            Cs=[1, 10, 100], cv=3, scoring="neg_log_loss", max_iter=500
        )
        chances = cross_val_predict(classifier, both, given, method="predict_proba")
        scores = label_doubts(x, y, given, rows)[0], -get_label_quality_scores(given, chances)
        areas.append([roc_auc_score(given != true, doubts) for doubts in scores])
    return "{:.3f}; cleanlab, {:.3f}".format(*np.mean(areas, axis=0))


def main(data: Path, model: str = DEFAULT_MODEL, develop: bool = False) -> None:
    judge, name = SearchModel(model, "auto", store_folder(), None), "pascal50s"
    settings = parse_settings("formats", {"format": "pascal_sentences" if develop else name})
    tables = read_dataset(Files([data / name]), settings, "raw")
    pascal = tables.texts.query("primary").merge(
        tables.images[["id", "path"]], left_on="image_id", right_on="id"
    )
    with tempfile.TemporaryDirectory() as folder:
        zipfile.ZipFile(data / "own/concadia.zip").extractall(folder)
        concadia = pd.read_csv(Path(folder, "concadia/pairs.csv"))
        concadia["path"] = [str(Path(folder, "concadia", name)) for name in concadia["image"]]
        concadia["text"] = concadia["description" if develop else "caption"]
        for name, table in (("Concadia", concadia), ("PASCAL", pascal)):
            paths = list(table["path"])
            x, y = (
                image_vectors(judge.images, paths, 4),
                text_vectors(judge.texts, list(table["text"])),
            )
            print(f"{name}, swapped captions: {swapped_captions(x, y)}", flush=True)
            words = table["label"] if "label" in table else np.resize(GENERAL_WORDS, len(x))
            print(f"{name}, one general word: {vague_captions(judge, x, y, np.asarray(words))}")
            print(f"{name}, copies: {copies(judge, x, paths, Path(folder), develop)}", flush=True)
        print(f"PASCAL, wrong labels, AUROC: {wrong_labels(x, y, pascal['label'].to_numpy(str))}")


if __name__ == "__main__":
    typer.run(main)
