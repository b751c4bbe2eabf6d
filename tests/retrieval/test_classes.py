"""The classifier, the two search jobs that rest on it, and what the verdict says of them."""

import numpy as np
import pandas as pd
import pytest
from sklearn.metrics import average_precision_score

from crossground import Adapted, average_precision
from crossground.data.class_names import WORDINGS
from crossground.data.splitting.summary import SplitSummary
from crossground.numerics.lengths import unit
from crossground.reporting.figures.confusion import confusion_figure
from crossground.reporting.tables.comparisons import RetrievalResults
from crossground.reporting.verdicts.classes import class_lines
from crossground.reporting.verdicts.retrieval import retrieval_verdict
from crossground.retrieval.classifiers.class_model import ClassJobs
from crossground.retrieval.collection import Collection, Samples
from crossground.retrieval.evaluation.class_choice import ClassTask, TunedVectors, held_out_rows
from crossground.retrieval.evaluation.class_jobs import NONE, answers, name_precisions
from crossground.retrieval.evaluation.class_summary import class_metrics
from crossground.retrieval.evaluation.tuning import tune
from crossground.retrieval.matchers.posterior import PosteriorGrid, PosteriorMatcher

NAMES, WIDTH = ["Ant", "Bee-Fly", "Cat", "Dog", "Eel"], 24
CENTRES = unit(np.random.default_rng(0).normal(size=(len(NAMES), WIDTH)))
SHARED, LIGHT = np.linalg.svd(CENTRES)[2][-2:]  # at right angles to all the classes


def photos(count, seed, noise=0.25, light=2.0):
    """The light varies far more than the classes differ."""
    rng, classes = np.random.default_rng(seed), np.tile(np.arange(len(NAMES)), count)
    vectors = 5 * SHARED + CENTRES[classes] + rng.normal(0, noise, (len(classes), WIDTH))
    vectors += rng.normal(0, light, (len(classes), 1)) * LIGHT
    rows = np.arange(len(classes))
    return Samples(unit(vectors), np.array(NAMES)[classes], rows, rows.astype(str))


def task(training, name_noise=0.5):
    noise = np.random.default_rng(1).normal(0, name_noise, (len(NAMES), 1, WIDTH))
    worded = np.repeat(CENTRES[:, None] + noise, len(WORDINGS), axis=1)
    folds = held_out_rows(training, 3, 0)
    return ClassTask(training, {name: name for name in NAMES}, worded, folds)


def scores(chosen_by, test):
    jobs = chosen_by.choose({}).jobs
    return (
        chosen_by.test(jobs, test, test.vectors).groupby("job")[["value", "baseline_value"]].mean()
    )


def test_training_helps_each_job_and_its_confidence_is_calibrated():
    trained, test = task(photos(15, 1, noise=0.4)), photos(200, 2, noise=0.4)
    found = scores(trained, test)
    assert len(found) == 3 and (found["value"] > found["baseline_value"] + 0.1).all()
    confidence = trained.choose({}).jobs.classifier.chances(test.vectors).max(axis=1).mean()
    assert confidence == pytest.approx(found["value"]["classify"], abs=0.08) and confidence < 0.95


def test_one_photo_of_a_class_learns_from_good_names_and_ignores_bad_ones():
    training, test = photos(1, 3, noise=0.4, light=0), photos(100, 4, noise=0.4, light=0)
    nameless = ClassTask(training, {name: name for name in NAMES}, None, [])
    alone, good, bad = (
        scores(chosen_by, test)["value"]["classify"]
        for chosen_by in (nameless, task(training, 0.05), task(training, 50))
    )
    assert good > alone + 0.1 and bad > alone - 0.05
    texts = Samples(CENTRES, training.labels, 9 + training.groups, training.ids)
    tuned = tune(PosteriorMatcher, Collection(training, texts, texts[:0]), PosteriorGrid(), 3, 0)
    assert np.isnan(tuned.score.map) and not tuned.folds


def test_the_zero_shot_model_stays_where_training_cannot_beat_it():
    chosen = task(photos(6, 5, noise=0.02, light=0), name_noise=0).choose({})
    assert set(chosen.models.values()) == {"zero_shot"} and chosen.jobs.by_name is None


def test_a_photo_of_something_else_is_none_of_these():
    classifier = task(photos(10, 6, light=0.5)).choose({}).jobs.classifier
    others = np.random.default_rng(7).normal(size=(50, WIDTH))
    assert (answers(classifier, others) == NONE).all()
    assert (answers(classifier, photos(20, 8, light=0.5).vectors) != NONE).all()


def test_folds_keep_groups_whole_and_every_class_in_training():
    samples = photos(4, 9)[2:]
    samples.split_groups = np.where(
        samples.labels == "Cat", -1, samples.groups // 10 * 9 + samples.groups % 5
    )
    samples.labels[-1] = "One"
    folds = held_out_rows(samples, 3, 0)
    for rows in folds:
        rest = samples[np.setdiff1d(np.arange(len(samples)), rows)]
        assert set(rest.labels) == set(samples.labels)
        assert set(rest.split_groups).isdisjoint(samples.split_groups[rows])
    assert {"Ant", "Bee-Fly", "Dog"} <= set(samples.labels[np.concatenate(folds)])


def test_tuning_is_judged_on_folds_that_it_did_not_see(tmp_path):
    training = photos(9, 10, noise=0.5)
    chosen_by, clean = task(training), photos(9, 10, noise=0.1).vectors
    noisy, weights = photos(9, 11, noise=2).vectors, {"head.probe": np.ones(2)}
    overfitted = TunedVectors(weights, clean, clean, np.array([noisy] * 3))
    assert chosen_by.choose({"head": overfitted}).models["classify"] == "trained"
    chosen = chosen_by.choose({"head": overfitted._replace(folds=np.array([clean] * 3))})
    chosen.jobs.save(tmp_path / "jobs")
    loaded = ClassJobs.load(tmp_path / "jobs")
    assert chosen.models["classify"] == "head" and list(loaded.tuned) == ["head.probe"]
    assert np.array_equal(loaded.classifier.logits(clean), chosen.jobs.classifier.logits(clean))


def gain_from_middle_vectors(noise, seed):
    training, test = photos(12, seed, noise=0.5), photos(100, 21, noise=0.5)
    both, tested = (
        np.hstack([pooled.vectors, photos(count, middle_seed, noise, light=0).vectors])
        for pooled, count, middle_seed in ((training, 12, seed + 50), (test, 100, 23))
    )
    chosen_by = task(training)
    tuned = TunedVectors({"head.probe": np.ones(2)}, both, tested, np.array([both] * 3))
    frozen, chosen = chosen_by.choose({}).jobs, chosen_by.choose({"head": tuned}).jobs
    true = chosen_by.pictures(test).classes
    after = answers(chosen.classifier, tested if chosen.tuned else test.vectors) == true
    return after.mean() - np.mean(answers(frozen.classifier, test.vectors) == true)


def test_middle_vectors_help_where_they_tell_classes_apart_and_cost_little_as_noise():
    assert gain_from_middle_vectors(0.1, 30) > 0.25
    assert np.mean([gain_from_middle_vectors(10, seed) for seed in range(30, 35)]) > -0.02


def test_the_search_jobs_values_are_scikit_learns_average_precisions():
    chosen_by, test = task(photos(5, 12)), photos(8, 13)[3:]
    jobs, pictures = chosen_by.choose({}).jobs, chosen_by.pictures(test)
    chances = jobs.by_name.membership(test.vectors)
    expected = [average_precision_score(pictures.classes == n, chances[:, n]) for n in range(5)]
    found = name_precisions(jobs.by_name, pictures, NAMES, chosen_by.worded, 1)
    assert found.mean() == pytest.approx(np.mean(expected))
    rows = jobs.by_photo.embed(test.vectors)
    first = average_precision_score(test.labels[1:] == test.labels[0], rows[1:] @ rows[0])
    values = chosen_by.test(jobs, test, test.vectors).query("job == 'by_photo'")["value"]
    assert values.iloc[0] == pytest.approx(first)
    assert ((rows @ rows.T).argmax(axis=1) == np.arange(len(rows))).all()


def test_an_anchor_keeps_the_best_match_first_and_orders_the_rest_by_class():
    rng, labels = np.random.default_rng(14), np.arange(300) % 5
    images = 0.8 * CENTRES[labels] + rng.normal(0, 0.3, (300, WIDTH))
    texts = images + rng.normal(0, 0.2, images.shape)
    plain, anchored = (
        Adapted(None, 0, 0, anchor)
        .fit(images[:200], texts[:200], labels[:200])
        .similarity(texts[200:], images[200:], "t2i")
        for anchor in (0, 5)
    )
    assert np.mean(plain.argmax(axis=1) == anchored.argmax(axis=1)) >= 0.98
    maps = [average_precision(s, labels[200:], labels[200:]).mean() for s in (plain, anchored)]
    assert maps[1] > maps[0] + 0.15


def test_the_verdict_and_the_matrix_give_the_counts():
    true, given = list("aaaabbbb") * 2, [*"aaabbbb", None, *"aabbbbbb"]
    queries = pd.DataFrame({"label": true, "predicted": given, "group": list(range(8)) * 2})
    queries = queries.assign(dataset="d", features="f", job="classify", baseline_value=0.0)
    queries = queries.assign(seed=np.repeat([0, 1], 8), value=1.0 * (queries["label"] == given))
    queries["model"] = np.repeat(["zero_shot", "head"], 8)
    queries["id"] = queries["group"]
    basis, score, confused = class_lines(class_metrics(queries), queries)
    assert "means over 2 such splits" in basis
    assert "16 tests of 8 different pictures, and the label is right in 12." in basis
    assert "accuracy is 75.0, against the zero-shot model's 0.0" in score
    assert "the zero-shot model on 1 split; the tuned head on 1 split" in score
    assert "did not help" not in score
    assert confused.endswith("a taken for b (3 of 8); b taken for (none of these) (1 of 8).")
    (axes,) = confusion_figure(queries, "d, f").axes
    cells = {text.get_position(): text.get_text() for text in axes.texts}
    assert cells == {(0, 0): "5", (1, 0): "3", (1, 1): "7", (2, 1): "1"}


def test_the_verdict_on_texts_heeds_every_split_and_hides_a_capped_recall():
    run = {"dataset": "d", "features": "f", "reranker": "none"}
    choices = pd.DataFrame(run | {"seed": [0, 1], "matcher": ["zero_shot", "adapted"]})
    metrics = choices.merge(pd.DataFrame({"metric": ["map", "recall_at_1"]}), how="cross")
    metrics = metrics.assign(relevance="class", value=0.5, n=8, generated_data=False)
    compared = {"matcher": "chosen", "baseline_matcher": "zero_shot", "metric": ["map"]}
    compared |= {"baseline_reranker": "none", "baseline_features": "f"}
    compared |= {"value": 0.5, "baseline_value": 0.3, "gain": 0.2, "low": 0.1, "high": 0.3}
    tables = metrics, choices.assign(chosen=True), pd.DataFrame(run | compared)
    shared, distinct = (
        retrieval_verdict(
            RetrievalResults(None, *tables, None),
            [run | {"notes": [], "model": None, "splits": splits}],
        )
        for share in (0.2, 1.0)
        for splits in [SplitSummary({"test": 8}, {"test": "x"}, {}, {}, distinct_texts=share)]
    )
    assert "a gain beyond noise" in distinct and "did not help" not in distinct
    assert "Test Recall@1" in distinct and "Test Recall@1" not in shared and "Only 20%" in shared
