"""`embed`: a dot product of its vectors ranks as a search does, and so do the ONNX files."""

import json
import os
import re
import shutil
import subprocess
import sys
from copy import copy
from pathlib import Path

import faiss
import numpy as np
import pandas as pd
import pyarrow.parquet as pq
import pytest
from PIL import Image
from safetensors.numpy import load_file
from typer.testing import CliRunner

from crossground import Adapted, Classifier, Searcher
from crossground.cli import app
from crossground.encoders.stored import image_vectors, stored_middle_vectors, text_vectors
from crossground.retrieval.classifiers.class_fitting import fit_class_model
from crossground.retrieval.classifiers.class_model import ClassJobs
from crossground.retrieval.matchers.cca import CCA
from crossground.serving.search.query import Query
from crossground.store.tables import table_notes
from exports import LIKE, UNLIKE, export, fitted_run
from helpers import ROOT, refusal

NAMES = ["Red-Ball", "hat", "PinkLady"]
# Familiar, unfamiliar, a class's name, and a text that mentions one.
TEXTS = [LIKE[5], UNLIKE[4] + " ball ball", "pink ladies", "ball hat"]
# Only these may be imported where the ONNX files run.
ALONE = """
import runpy, sys
allowed = sys.stdlib_module_names | {"numpy", "onnxruntime", "PIL", "tokenizers"}
class Refuser:
    def find_spec(self, name, *_):
        if name.partition(".")[0] not in allowed and not name.startswith("_sysconfig"):
            raise ModuleNotFoundError(name)
sys.meta_path.insert(0, Refuser())
for name in ("crossground", "torch"):
    try:
        __import__(name)
        sys.exit(f"{name} can be imported")
    except ImportError:
        pass
runpy.run_path(sys.argv.pop(1))
"""


@pytest.fixture(scope="module")
def run(model, tmp_path_factory):
    return fitted_run(model, tmp_path_factory.mktemp("run"))


def opened(run, folder, matcher=None):
    return Searcher(folder, "cpu", run.encoders[0].store, matcher)


def fitted_as(run, name, matcher):
    """The run with one more matcher, or with another in place of one."""
    changed = copy(run)
    changed.fitted = run.fitted | {name: (matcher, run.fitted["adapted"][1])}
    return changed


def searched(index, query):
    """Each item's score in a search, by its id."""
    query = Query(query) if isinstance(query, str) else Query(image=query)
    return pd.Series({hit.id: hit.score for hit in index.search_many([query], top=999)[0]})


def assert_same_ranking(products, scores):
    """They are an increasing affine function of each other, so that no near tie can differ."""
    slope, intercept = np.polyfit(products, scores, 1)
    assert slope > 0
    np.testing.assert_allclose(slope * products + intercept, scores, atol=2e-3 * np.ptp(scores))


@pytest.fixture(scope="module")
def with_classes(run, model, tmp_path_factory):
    """An export with a model for each job on classes, and a tuned head for its classifier."""
    folder, rng = tmp_path_factory.mktemp("classes"), np.random.default_rng(0)
    vectors = image_vectors(run.encoders[0], list(run.pairs["path"]), 32)
    classes = np.argsort(np.argsort(vectors[:, 0])) * 3 // len(vectors)
    fitted = fit_class_model(vectors, classes, NAMES, None, [])[0]
    weights = load_file(Path(model, "model.safetensors"))
    bias = next(array for name, array in weights.items() if name.endswith("head.mlp.fc2.bias"))
    tuned = {
        "head.mlp.fc2.bias": bias + rng.normal(0, 0.01 * vectors.std(), bias.shape).astype("f4")
    }
    middle = stored_middle_vectors(run.encoders[0], list(run.pairs["path"]), 32)
    both = np.hstack([vectors, middle])
    classifier = fit_class_model(both, classes, NAMES, None, [], vectors.shape[1]).model
    ClassJobs(classifier, fitted, fitted, tuned).save(folder / "classes.safetensors", models={})
    return export(run, folder, "adapted", "normalised", classes=folder / "classes.safetensors")


@pytest.mark.parametrize(
    ("matcher", "reranker"),
    [
        ("zero_shot", "none"),
        ("zero_shot", "normalised"),
        ("adapted", "none"),
        ("cca", "normalised"),
    ],
)
def test_a_dot_product_ranks_as_the_exports_search(run, tmp_path, matcher, reranker):
    run = fitted_as(run, "cca", CCA().fit_collection(run.training))
    searcher = opened(run, export(run, tmp_path, matcher, reranker))
    queries = [*TEXTS[:2], run.pairs["path"].iloc[0]]
    items, asked = searcher.embed(), searcher.embed_queries(queries)
    for query, vector in zip(queries, asked.vectors, strict=True):
        assert_same_ranking(items.vectors @ vector, searched(searcher.index(), query)[items.ids])
    test = items.model["test"]
    assert items.model["exact"] and test["dot_product"] == pytest.approx(test["search"])
    assert items.model == asked.model and "ranks as a search does" in items.summary
    assert (items.vectors.shape[1] == 16) == ((matcher, reranker) == ("zero_shot", "none"))
    other = opened(run, tmp_path / "model", "adapted").embed_queries(["a"]).model
    assert (other["space"] == items.model["space"]) == (matcher == "adapted")


def test_one_vector_serves_the_jobs_on_classes_too(run, with_classes):
    searcher, folder = opened(run, with_classes), run.pairs["path"].iloc[0].parent
    queries = [*TEXTS, folder / "3.png"]
    items, index = searcher.embed(folder), searcher.index(folder)
    for query, vector in zip(queries, searcher.embed_queries(queries).vectors, strict=True):
        assert_same_ranking(items.vectors @ vector, searched(index, query)[items.ids])
    as_bytes = searcher.embed_pictures([(folder / name).read_bytes() for name in items.ids[-1:]])
    np.testing.assert_allclose(as_bytes.vectors, items.vectors[-1:], atol=0.05)


def test_a_search_that_is_no_dot_product_gets_the_best_one_and_its_own_score(run, tmp_path):
    training = copy(run.training)
    for name in ("images", "texts"):
        setattr(training, name, samples := copy(training.samples(name)))
        samples.labels = np.array([str(len(group) % 2) for group in samples.groups])
    matcher = Adapted(500, 0.5, 0.4).fit_collection(training)
    searcher = opened(
        run, folder := export(fitted_as(run, "adapted", matcher), tmp_path, "adapted", "none")
    )
    tested = run.pairs[run.pairs["id"].isin(run.test.texts.ids)]
    items, queries = searcher.embed(gallery="test"), searcher.embed_queries(list(tested["text"]))
    partners = list(map(str, tested["path"]))
    by_product = [items.ids[row] for row in (queries.vectors @ items.vectors.T).argmax(axis=1)]
    by_search = [searcher.search(text, gallery="test")[0].id for text in tested["text"]]
    recalls = [np.mean(np.array(found) == partners) for found in (by_product, by_search)]
    assert not items.model["exact"] and "not a dot product" in items.summary
    assert re.findall(r"\d+\.\d", items.summary) == [f"{100 * each:.1f}" for each in recalls]

    # An older export chose none. It gets the fit and the classes, with no lift.
    notes = json.loads((folder / "model.json").read_text())
    del notes["dot_product"]
    (folder / "model.json").write_text(json.dumps(notes))
    older, texts = opened(run, folder), [LIKE[5]]
    items = older.embed(gallery="test")
    pictures = older.model.folder.gallery("images", False)[1]
    asked = matcher.embed(text_vectors(run.encoders[1], texts), "texts", "t2i")[0]
    held = matcher.embed(pictures, "images", "t2i")
    expected = held[:, :-3] @ asked[:-3] + 0.1 * held[:, -2:] @ asked[-2:]
    products = items.vectors @ older.embed_queries(texts).vectors[0]
    np.testing.assert_allclose(products, expected, atol=1e-4)
    assert items.model["test"] is None and "not a dot product" in items.summary


def embed(*arguments):
    return CliRunner().invoke(app, ["embed", *map(str, arguments)])


def test_the_commands_files_work_in_faiss_and_in_the_docs_database(model, photos, monkeypatch):
    monkeypatch.chdir(photos.parent)
    (photos / "bad.jpg").write_text("no photo")
    shutil.copy(photos / "red.png", os.fsdecode(bytes(photos) + b"/caf\xe9.png"))
    Path("queries.txt").write_text("a red dog\nphotos/blue.png\n")
    done = embed("--folder", "photos", "--out", "items.parquet", "-m", model)
    assert "Skipped bad.jpg" in done.stderr and "scores parts of each" in done.stdout
    assert not embed("--queries", "queries.txt", "--out", "queries.parquet", "-m", model).exit_code
    items, queries = map(pd.read_parquet, ("items.parquet", "queries.parquet"))
    assert list(items) == ["id", "vector"] and "caf\\udce9.png" in set(items["id"])
    assert list(queries["id"]) == ["a red dog", "photos/blue.png"] and len(items) == 7
    notes = table_notes("items.parquet")
    assert notes == table_notes("queries.parquet") and Path(model).name in notes["model"]
    assert (
        str(Path(model).parent).encode()
        not in pq.read_schema("items.parquet").metadata[b"crossground"]
    )

    (flat := faiss.IndexFlatIP(notes["dimensions"])).add(np.stack(items["vector"]))
    _, rows = flat.search(np.stack(queries["vector"]), 3)
    hits = Searcher(model).search(image="photos/blue.png", folder="photos", top=3)
    assert list(items["id"][rows[1]]) == [hit.id for hit in hits]
    page = (ROOT / "docs/production.md").read_text("utf-8")
    exec(
        next(code for code in re.findall(r"```py\n(.*?)```", page, re.S) if "qdrant" in code),
        names := {},
    )
    assert [point.payload["id"] for point in names["found"].points[:3]] == [hit.id for hit in hits]


def test_the_command_refuses_before_it_loads_a_model_and_keeps_the_users_files(photos, monkeypatch):
    monkeypatch.chdir(photos.parent)
    Path("mine.parquet").write_text("mine")
    for arguments, said in (
        ("--folder photos", "give --out"),
        ("--folder photos --out v.csv", "end the name in .parquet"),
        ("--folder photos --out mine.parquet", "did not write this file"),
        ("--table mine.parquet --out mine.parquet", "its own input"),
        ("--folder photos --queries mine.parquet --out v.parquet", "either --queries or"),
        ("--folder typo --out v.parquet", "typo: no such file"),
        ("--onnx photos", "did not write this file"),
        ("--onnx out --folder photos", "only the model"),
    ):
        refused = embed(*arguments.split(), "-m", "no such model")
        assert refused.exit_code == 1 and said in refused.stderr, arguments
    assert Path("mine.parquet").read_text() == "mine" and len(list(photos.iterdir())) == 6


def test_a_table_gives_one_row_for_each_id_and_picture(model, photos):
    rows = {"image": ["red.png", "red.png", "blue.png", "green.png"], "text": list("abcd")}
    pd.DataFrame(rows).to_csv(photos / "t.csv", index=False)
    searcher = Searcher(model)
    found = searcher.embed(table=photos / "t.csv", where={"text": list("abc")})
    assert found.ids == ["red.png", "blue.png"]
    expected = image_vectors(searcher.model.images, [photos / name for name in found.ids], 2)
    np.testing.assert_allclose(found.vectors, expected, atol=1e-6)
    assert "must be a list" in refusal(searcher.embed_queries, "a dog")
    assert "empty" in refusal(searcher.embed_queries, ["a dog", " "])


def run_alone(script, *arguments):
    command = [sys.executable, "-I", "-c", ALONE, script, *arguments]
    printed = subprocess.run(command, capture_output=True, text=True)
    assert not printed.returncode, printed.stderr
    return [line.split("\t") for line in printed.stdout.splitlines()]


@pytest.mark.slow
def test_the_onnx_files_give_the_same_answers_without_crossground(run, with_classes, tmp_path):
    searcher = opened(run, with_classes)
    searcher.export_onnx(folder := tmp_path / "onnx")
    script = (folder / "example.py").read_text()
    assert len([line for line in script.splitlines()[1:] if line]) <= 20
    assert script in (ROOT / "docs/production.md").read_text("utf-8")
    private = str(with_classes.parents[1]).encode(), sys.prefix.encode()
    assert not any(path in file.read_bytes() for file in folder.iterdir() for path in private)

    turned, exif = tmp_path / "turned.png", Image.Exif()
    exif[274] = 6
    pixels = np.random.default_rng(0).integers(255, size=(5, 7, 4), dtype="u1")
    Image.fromarray(pixels).save(turned, exif=exif)
    photos = [*run.pairs["path"].iloc[::8], turned]
    items = searcher.embed_pictures(photos).vectors
    labels = [found.label for found in Classifier.of(searcher.model).classify_pictures(photos)]
    assert len(set(labels)) > 1
    for text, query in zip(TEXTS, searcher.embed_queries(TEXTS).vectors, strict=True):
        _, scores, answers = zip(
            *run_alone(folder / "example.py", folder, text, *photos), strict=True
        )
        np.testing.assert_allclose(np.array(scores, float), items @ query, atol=2e-3)
        assert list(answers) == list(map(str, labels))
