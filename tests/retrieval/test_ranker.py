"""The ranker's rules hold in validation and in the test metrics, and estimators keep theirs."""

import doctest

import numpy as np
import pytest
from sklearn.base import clone
from sklearn.exceptions import NotFittedError
from sklearn.metrics.pairwise import cosine_similarity
from sklearn.model_selection import GridSearchCV
from sklearn.utils.validation import check_is_fitted

from crossground.numerics.familiarity import familiar_to
from crossground.retrieval import ranker
from crossground.retrieval.collection import Collection
from crossground.retrieval.evaluation.queries import rank_queries
from crossground.retrieval.evaluation.tuning import tune, tune_reranker
from crossground.retrieval.matchers import adapted
from crossground.retrieval.matchers.cca import CCA, CcaGrid
from crossground.retrieval.matchers.zero_shot import ZeroShot
from crossground.retrieval.rerankers.base import Gallery
from crossground.retrieval.rerankers.cross_specificity import CrossSpecificity
from crossground.specs.catalogue import find_part
from crossground.specs.part_settings import Grid
from helpers import refusal


def pairs(count, seed=0):
    rng = np.random.default_rng(seed)
    images = rng.normal(size=(count, 12))
    samples = Collection.from_arrays(
        images, images + rng.normal(size=images.shape), np.arange(count) % 3, None
    )
    samples.aligned = True
    return samples


@pytest.fixture
def nothing_is_familiar(monkeypatch):
    monkeypatch.setattr(ranker, "familiar_to", lambda _: lambda rows: np.zeros(len(rows), bool))


def test_validation_sees_that_unfamiliar_texts_get_the_zero_shot_answer(nothing_is_familiar):
    training, grid = pairs(90), CcaGrid(ridge=[0.1], components=[1], power=[1])
    zero_shot = tune(ZeroShot, training, Grid(), 3, 0)
    tuned = tune(CCA, training, grid, 3, 0)
    by_images = [
        trial.score(fold.matcher.similarity(trial.queries.vectors, trial.items.vectors)).recall
        for fold in tuned.folds
        for trial in fold.trials[:1]
    ]
    expected = (np.mean(by_images) + zero_shot.floors["t2i"]) / 2
    assert tuned.score.recall == pytest.approx(expected)
    part = find_part("rerankers", "normalised")
    assert tune_reranker(part, part.settings(weight=[0]), tuned, 0)[1] == pytest.approx(tuned.score)


@pytest.mark.parametrize(
    ("name", "aligned", "falls_back"),
    [("none", True, True), ("none", False, False), ("cross_specificity", True, False)],
)
def test_only_what_can_be_served_falls_back(nothing_is_familiar, name, aligned, falls_back):
    training, test = pairs(60), pairs(20, 1)
    training.aligned = aligned
    gallery = Gallery(test.images.vectors, "t2i", CCA().fit_collection(training), training)
    found = rank_queries(gallery, test, [(find_part("rerankers", name), {})])["top"]
    zero_shot = np.argsort(-cosine_similarity(test.texts.vectors, test.images.vectors))[:, :8]
    assert (list(found) == zero_shot.tolist()) == falls_back


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_no_answer_depends_on_a_vectors_length(dtype):
    rng = np.random.default_rng(0)
    pictures, texts = rng.normal(size=(2, 60, 12)).astype(dtype)
    pictures[0] = 0
    stretch = rng.uniform(0.1, 10, (60, 1)).astype(dtype)
    found = ranker.Ranker.zero_shot(pictures * stretch).scores(texts * stretch)
    assert 2 * found - 1 == pytest.approx(cosine_similarity(texts, pictures), abs=1e-6)
    before, after = (
        ranker.Ranker.normalised_by(pictures * by, texts[:40] * by[:40], [(1, 1)]).scores(
            texts * by
        )
        for by in (np.ones_like(stretch), stretch)
    )
    assert after == pytest.approx(before, abs=1e-6)


def test_familiarity_is_the_same_with_fewer_texts_than_features():
    rng = np.random.default_rng(0)
    known, asked = rng.normal(size=(2, 30, 12))
    padding = ((0, 0), (0, 40))
    expected = familiar_to(known)(asked)
    assert list(familiar_to(np.pad(known, padding))(np.pad(asked, padding))) == list(expected)
    assert 0 < expected.sum() < 30


def test_adapted_leaves_a_training_pictures_own_text_out_of_its_level():
    training = pairs(40)
    images, texts = training.images.vectors, training.texts.vectors
    matcher = adapted.Adapted(None, 0.5, 0).fit(images, texts)
    cosines = cosine_similarity(texts, images)
    others = np.where(np.eye(40), cosines.mean(axis=0), cosines)
    expected = cosines - 0.5 * np.sort(others, axis=0)[-4:].mean(axis=0)
    found = adapted.SPAN * (2 * matcher.similarity(texts, images, "t2i") - 1)
    assert found == pytest.approx(expected, abs=1e-6)


def test_the_example_of_adapted_holds():
    assert tuple(doctest.testmod(adapted)) == (0, 5)


def test_estimators_work_with_scikit_learn():
    images, texts = pairs(60).images.vectors, pairs(60).texts.vectors
    assert clone(CrossSpecificity(c=2)).get_params() == {"c": 2, "seed": 0}
    assert "no setting 'rigde'" in refusal(CCA().set_params, rigde=1)
    for unfitted in (
        lambda: check_is_fitted(CCA()),
        lambda: clone(CCA().fit(images, texts)).similarity(images, texts),
        lambda: CrossSpecificity().transform(images),
    ):
        with pytest.raises(NotFittedError):
            unfitted()

    def recall(matcher, asked, searched):
        return np.mean(matcher.similarity(asked, searched).argmax(axis=1) == range(len(asked)))

    search = GridSearchCV(CCA(), {"components": [1, 12]}, scoring=recall, cv=2).fit(images, texts)
    assert repr(search.best_estimator_) == "CCA(components=12, power=1.0, ridge=0.01)"
