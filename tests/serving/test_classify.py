"""`classify` with names alone, and with exports whose encoder is frozen or tuned."""

import json
import shutil
from dataclasses import replace
from types import SimpleNamespace

import numpy as np
import pandas as pd
import pytest
import torch
import transformers
from PIL import Image
from typer.testing import CliRunner

from crossground import Classifier, Searcher, average_precision
from crossground.cli import app
from crossground.data.class_names import wordings
from crossground.data.splitting.sample_splits import SPLIT, split_samples
from crossground.data.tables import class_names
from crossground.encoders.recipe import Recipe
from crossground.encoders.stored import image_vectors, text_vectors
from crossground.encoders.windows import COUNT, Views, packed_windows
from crossground.numerics.lengths import unit
from crossground.retrieval.classifiers.class_fitting import fit_class_model
from crossground.retrieval.evaluation.class_choice import ClassTask, held_out_rows
from crossground.retrieval.loading import SampleFiles, load_collection
from crossground.retrieval.matchers.base import save_matcher
from crossground.retrieval.matchers.zero_shot import ZeroShot
from crossground.retrieval.tuners.splits import tune_split
from crossground.serving.classes.naming import Naming
from crossground.serving.models.export import export_retrieval
from crossground.specs.catalogue import find_part, parse_settings
from crossground.store.shards import write_shard
from crossground.store.tables import write_table
from helpers import read_dataset, refusal

NAMES = ["Red-Ball", "dog", "=a_red"]
TINTS = {"RedBall": (150, 110, 110), "Dog": (110, 150, 110), "blue_dog": (110, 110, 150)}


def test_zero_shot_chances_are_those_of_the_models_own_library(model, photos, tmp_path):
    network = transformers.AutoModel.from_pretrained(model)
    processor = transformers.SiglipImageProcessorPil.from_pretrained(model)
    texts = [text for name in NAMES for text in wordings(name)]
    classifier, files = Classifier(model, "cpu", tmp_path / "store"), sorted(photos.iterdir())
    worded = unit(text_vectors(Searcher(model, "cpu").model.texts, texts)).reshape(3, 3, -1)
    pixels = processor([Image.open(file) for file in files], return_tensors="pt")
    with torch.no_grad():
        vectors = unit(network.get_image_features(**pixels).pooler_output.numpy())
    expected = torch.softmax(torch.tensor(90 * vectors @ unit(worded.mean(axis=1)).T), 1).numpy()
    found = classifier.classify(photos, NAMES, allow_none=False).predictions
    sent = classifier.classify_pictures([f.read_bytes() for f in files], NAMES, allow_none=False)
    assert [photo.id for photo in found] == [file.name for file in files]
    for photo, row in zip([*found, *sent], [*expected, *expected], strict=True):
        chances = dict([(photo.label, photo.confidence), *photo.runners_up])
        assert [chances[name] for name in NAMES] == pytest.approx(row, abs=1e-3)
        assert photo.label == NAMES[row.argmax()]


def test_the_command_writes_a_table_of_pictures_and_replaces_only_its_own(model, photos, tmp_path):
    (photos / "broken.jpg").write_text("no picture")
    before, out = sorted(photos.iterdir()), tmp_path / "sub/labels.csv"

    def run(source, *more):
        words = ["classify", source, *NAMES, "--always-label", "--model", model, *more]
        return CliRunner().invoke(app, list(map(str, words)))

    done = run(photos, "--out", out)
    assert "Classified 6 photos" in done.stdout and "broken.jpg" in done.stderr
    table = pd.read_csv(out)
    assert (
        list(table) == "id image label confidence label_2 confidence_2 label_3 confidence_3".split()
    )
    assert set(table.loc[0, ["label", "label_2", "label_3"]]) == {"Red-Ball", "dog", "'=a_red"}
    assert table["image"][0] == "../photos/black.png" and sorted(photos.iterdir()) == before
    again = json.loads(run(out).stdout)
    assert [row["label"] for row in again] == [row["given_label"] for row in again]
    assert "its own input" in run(out, "--out", out).stderr
    assert run(photos, "--out", out).exit_code == 0
    out.write_text("my corrections")
    assert run(photos, "--out", out).exit_code and out.read_text() == "my corrections"


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"names": None}, "give the names"),
        ({"names": "dog"}, "as a list"),
        ({"names": ["dog", " "]}, "1 to 200 characters"),
        ({"names": ["Red-Ball", "red ball"]}, "read alike"),
        ({"out": "labels.xlsx"}, ".csv or .parquet"),
        ({"folder": "nowhere"}, "no such file"),
        ({"top": 0}, "at least 1"),
    ],
)
def test_bad_input_is_refused_with_its_cause(model, photos, options, cause):
    assert cause in refusal(
        Classifier(model).classify, **{"folder": photos, "names": NAMES} | options
    )


def test_none_of_these_and_every_name_that_applies(searcher, monkeypatch):
    cat, dog, puppy, everyday, other = np.eye(16)[:5]
    named = np.repeat([cat, dog, puppy], 3, axis=0)
    monkeypatch.setattr("crossground.serving.classes.naming.text_vectors", lambda *_: named)
    monkeypatch.setattr(searcher.model, "rivals", lambda: everyday[None])
    naming = Naming(searcher.model, None, ["cat", "dog", "puppy"])
    dog_alone = other + 0.12 * dog + 0.1 * puppy
    vectors = unit(np.array([dog_alone, dog_alone + 0.02 * cat, other + 0.01 * cat]))
    windows = np.repeat(vectors[:, None], COUNT, axis=1)
    windows[1, 0] = unit(other + 0.12 * cat)
    views = Views(vectors, np.array(list(map(packed_windows, windows))), np.ones(3, bool))
    found = list(naming.predictions(vectors, views, allow_none=True, top=2))
    assert [photo.labels for photo in found] == [["dog"], ["dog", "cat"], []]
    assert (
        found[2].label is None and found[2].confidence > 0.9 and found[2].runners_up[0][0] == "cat"
    )
    assert list(naming.predictions(vectors, None, allow_none=False, top=2))[2].label == "cat"


@pytest.fixture(scope="module")
def run(model, tmp_path_factory):
    """The steps of a run on class folders, up to its choice."""
    folder, rng = tmp_path_factory.mktemp("run"), np.random.default_rng(0)
    for part, count in (("train", 6), ("test", 4)):
        for name, tint in TINTS.items():
            (place := folder / "photos" / part / name).mkdir(parents=True)
            for number in range(count):
                pixels = (tint + rng.normal(0, 50, (4, 4, 3))).clip(0, 255).astype("u1")
                Image.fromarray(pixels).save(place / f"{number}.png")
    tables = read_dataset([folder / "photos"], {"format": "folders", "path": "photos"})
    files = SampleFiles(
        *(folder / f"{name}.parquet" for name in ("images", "texts", "split")),
        *([folder / f"{name}.safetensors"] for name in ("images", "texts")),
    )
    tables.write(files.images, files.texts)
    write_table(files.split, split_samples(tables, 0), SPLIT)
    weights, store = {"model": model}, folder / "store"
    images, texts = (
        Recipe(role, parse_settings(role, {"kind": "dual"} | weights), store, weights)
        for role in ("images", "texts")
    )
    vectors = image_vectors(images, list(tables.images["path"]), 32)
    write_shard(files.image_vectors[0], list(tables.images["id"]), {"vectors": vectors})
    vectors = text_vectors(texts, list(tables.texts["text"]))
    write_shard(files.text_vectors[0], list(tables.texts["id"]), {"vectors": vectors})
    training, test = (load_collection(files, part, True) for part in ("train", "test"))
    notes = {"goal": ["class", None], "validation": {"none": [1, 1]}, "rerankers": {}}
    matcher = folder / "zero_shot.safetensors"
    save_matcher(matcher, "zero_shot", ZeroShot().fit_collection(training), **notes)
    names = class_names(tables.images)
    worded = np.array([text_vectors(texts, wordings(name)) for name in names.values()])
    task = ClassTask(training.images, names, worded, held_out_rows(training.images, 3, 0))

    def export(jobs, target):
        jobs.save(folder / "jobs.safetensors", models={})
        export_retrieval(
            target, files, [images, texts], [str(matcher)], classes=folder / "jobs.safetensors"
        )
        return target

    paths = [folder / "photos" / name for name in (*training.images.ids, *test.images.ids)]
    return SimpleNamespace(
        task=task, test=test.images, paths=paths, images=images, store=store, export=export
    )


def test_an_export_gives_the_runs_own_scores_for_each_job(run, tmp_path):
    jobs = run.task.choose({}).jobs
    jobs = replace(jobs, by_photo=jobs.by_name)  # the tints are so plain that training only ties
    measured = run.task.test(jobs, run.test, run.test.vectors).groupby("job")["value"].mean()
    folder, tested = run.export(jobs, tmp_path / "model"), run.paths[-1].parents[1]
    classifier = Classifier(folder, "cpu", run.store)
    found = classifier.classify(tested).predictions
    assert classifier.classes == ["blue_dog", "Dog", "RedBall"] and jobs.by_name
    assert np.mean([photo.label == photo.given_label for photo in found]) == measured["classify"]

    index = Searcher(folder, "cpu", run.store).index(tested)
    ids, labels = zip(*((photo.id, photo.given_label) for photo in found), strict=True)

    def scores(*text, **picture):
        return pd.Series({hit.id: hit.score for hit in index.search(*text, **picture, top=99)})

    for typed in (["Blue-Dogs", "dog", "a photo of a red ball"], classifier.classes):
        by_name = np.array([scores(text)[list(ids)] for text in typed])
        assert pytest.approx(jobs.by_name.membership(index.items.vectors), abs=1e-5) == by_name.T
    by_photo = []
    for number, name in enumerate(ids):
        others = np.arange(len(ids)) != number
        row = scores(image=tested / name)[np.array(ids)[others]]
        by_photo.append(average_precision([row], [labels[number]], np.array(labels)[others]))
    assert np.mean(by_photo) == pytest.approx(measured["by_photo"])


def test_a_photo_matches_only_the_photos_that_are_given_its_class(run, tmp_path):
    jobs = run.task.choose({}).jobs
    folder = run.export(
        replace(jobs, classifier=jobs.by_name, by_photo=jobs.by_name), tmp_path / "m"
    )
    searcher, classifier = (kind(folder, "cpu", run.store) for kind in (Searcher, Classifier))
    query, tested = run.paths[0], run.paths[-1].parents[1]
    found = classifier.classify(tested, [query.parent.name]).predictions
    hits = searcher.index(tested).search(image=query, top=99)
    assert {hit.id for hit in hits if hit.relevant} == {photo.id for photo in found if photo.label}
    assert searcher.index(tested / "RedBall").search(image=query).answer == "unsure"


def test_an_export_chooses_among_some_of_its_classes_or_among_other_names(run, model, tmp_path):
    folder, tested = run.export(run.task.choose({}).jobs, tmp_path / "m"), run.paths[-1].parents[1]
    classifier = Classifier(folder, "cpu", run.store)
    whole, some = (classifier.classify(tested, names).predictions for names in (None, ["red-ball"]))
    for photo, narrowed in zip(whole, some, strict=True):
        is_ball = photo.label == "RedBall" and photo.confidence >= 0.5
        assert narrowed.label == ("red-ball" if is_ball else None)
    assert {photo.label for photo in some} == {"red-ball", None}
    pretrained = Classifier(model, "cpu", run.store)
    assert classifier.classify(tested, NAMES) == pretrained.classify(tested, NAMES)
    asked = None, ["red-ball"], NAMES
    assert [classifier.is_trained_on(names) for names in asked] == [True, True, False]


@pytest.mark.parametrize("name", ["head", "last_blocks"])
def test_a_tuned_encoder_is_served_as_it_was_measured_from_entries_of_its_own(run, name, tmp_path):
    tuner = find_part("tuners", name).load()(run.images, run.paths, 8)
    tuned = tune_split(tuner, run.task.training, 3, 0)
    assert any("encoder.layers" in key for key in tuned.weights) == (name == "last_blocks")
    assert np.abs(np.hsplit(tuned.test, 2)[0] - run.test.vectors).max() > 1e-3
    untuned = tuner.network()(torch.tensor(np.array(tuner.tokens[-12:])).float()).detach().numpy()
    assert untuned == pytest.approx(run.test.vectors, abs=1e-3)

    classes, width = run.task.pictures(run.task.training).classes, run.test.vectors.shape[1]
    fitted = fit_class_model(tuned.training, classes, run.task.names, None, [], width).model
    jobs = replace(run.task.choose({}).jobs, classifier=fitted, tuned=tuned.weights)
    folder = shutil.move(run.export(jobs, tmp_path / "model"), tmp_path / "moved")
    classifier, tested = Classifier(folder, "cpu", run.store), run.paths[-1].parents[1]
    found = classifier.classify(tested, allow_none=False, multi_label=True).predictions
    expected = jobs.classifier.chances(tuned.test).max(axis=1)
    assert [photo.confidence for photo in found] == pytest.approx(expected, abs=5e-3)
    recipe = Searcher(folder, "cpu", run.store).model.folder.tuned_recipe(run.store)
    assert image_vectors(recipe, run.paths[-12:], 8) == pytest.approx(tuned.test, abs=5e-4)
    assert recipe.namespace.encoded == 0
    assert np.array_equal(image_vectors(run.images, run.paths[-12:], 8), run.test.vectors)
