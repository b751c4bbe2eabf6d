"""Validation chooses whether to standardise ready features, and the model keeps the choice."""

import numpy as np
import pytest
from sklearn.preprocessing import StandardScaler

from crossground import CCA, SM, average_precision
from crossground.retrieval.classifiers.evidence import ClassEvidence
from crossground.retrieval.collection import Collection
from crossground.retrieval.evaluation.tuning import tune
from crossground.retrieval.matchers.base import load_matcher, save_matcher
from crossground.retrieval.matchers.cca import CcaGrid
from crossground.retrieval.matchers.sm import SmGrid
from helpers import two_views

IMAGES, TEXTS, LABELS = two_views(0, 300, (16, 12))
TRAIN, TEST = slice(200), slice(200, None)
GRIDS = {
    "cca": (CCA, CcaGrid(ridge=[0.1], components=[4], power=[1])),
    "sm": (SM, SmGrid(image_c=[1], text_c=[1])),
}


def beside(vectors, sizes):
    """With columns of noise of these sizes, and a constant one."""
    noise = np.random.default_rng(1).uniform(1, 5, (len(vectors), len(sizes)))
    return np.c_[vectors, noise * sizes, np.full(len(vectors), 2026)]


def tuned_and_loaded(name, images, texts, folder, may_standardise=True):
    training = Collection.from_arrays(images[TRAIN], texts[TRAIN], LABELS[TRAIN], None)
    tuned = tune(GRIDS[name][0], training, GRIDS[name][1], 3, 0, may_standardise=may_standardise)
    save_matcher(folder / "matcher", name, tuned.matcher)
    similarity = load_matcher(folder / "matcher").similarity(images[TEST], texts[TEST])
    return tuned.standardised, average_precision(similarity, LABELS[TEST], LABELS[TEST]).mean()


@pytest.mark.parametrize("name", GRIDS)
@pytest.mark.parametrize("sizes", [[1e6], [30, 200, 4000, 1e5, 1e5]])
@pytest.mark.parametrize("modality", ["images", "texts"])
def test_columns_of_any_size_do_not_drown_the_rest(tmp_path, name, sizes, modality):
    views = {"images": IMAGES, "texts": TEXTS}
    _, clean = tuned_and_loaded(name, *views.values(), tmp_path, may_standardise=False)
    views[modality] = beside(views[modality], sizes)
    chosen, mended = tuned_and_loaded(name, *views.values(), tmp_path)
    assert modality in chosen and mended > clean - 0.03
    chosen, drowned = tuned_and_loaded(name, *views.values(), tmp_path, may_standardise=False)
    assert not chosen and drowned < clean - 0.15


def test_faint_noise_is_not_made_as_loud_as_the_signal(tmp_path):
    images = beside(IMAGES[:, :3], [1e-4] * 150)
    assert "images" not in tuned_and_loaded("cca", images, TEXTS, tmp_path)[0]


def test_a_matcher_standardises_by_its_training_rows_until_it_is_fitted_again():
    images = beside(IMAGES, [1e3])
    training = Collection.from_arrays(images[TRAIN], TEXTS[TRAIN], LABELS[TRAIN], None)
    scaled = StandardScaler().fit(images[TRAIN]).transform(images)
    by_hand = CCA().fit(scaled[TRAIN], TEXTS[TRAIN]).similarity(scaled[TEST], TEXTS[TEST])
    matcher = CCA().fit_standardised(training, ["images"])
    assert matcher.similarity(images[TEST], TEXTS[TEST]) == pytest.approx(by_hand)
    matcher.fit(scaled[TRAIN], TEXTS[TRAIN])
    assert matcher.similarity(scaled[TEST], TEXTS[TEST]) == pytest.approx(by_hand)


def test_the_classifiers_choose_too(tmp_path):
    def accuracy(images, may_standardise):
        training = Collection.from_arrays(images[TRAIN], TEXTS[TRAIN], LABELS[TRAIN], None)
        evidence = ClassEvidence.fit(training, 0, may_standardise)
        evidence.save(tmp_path / "evidence")
        evidence.check_saved(tmp_path / "evidence", training)
        posterior = ClassEvidence.load(tmp_path / "evidence").posterior
        return (posterior.logits(images[TEST], "images").argmax(axis=1) == LABELS[TEST]).mean()

    clean, wide = accuracy(IMAGES, False), beside(IMAGES, [1e4] * 4)
    assert accuracy(wide, True) > clean - 0.05 > accuracy(wide, False)
