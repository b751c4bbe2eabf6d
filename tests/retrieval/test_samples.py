"""Where a large training set is stood for by a sample."""

import numpy as np
import pytest

from crossground import BITR, CrossSpecificity, average_precision
from crossground.retrieval import collection
from crossground.retrieval.collection import Collection
from crossground.retrieval.matchers import bitr
from crossground.retrieval.rerankers import cross_specificity
from helpers import two_views


def test_a_sample_keeps_pairs_each_classs_share_and_some_of_a_rare_one(monkeypatch):
    monkeypatch.setattr(collection, "MAX_VALIDATED", 100)
    labels = np.repeat(["common", "other", "rare"], [700, 290, 10])
    sample = Collection.from_arrays(np.ones((1000, 2)), np.ones((1000, 2)), labels, None).sampled(0)
    assert np.unique(sample.images.labels, return_counts=True)[1].tolist() == [70, 29, 6]
    assert sample.images.groups.tolist() == sample.texts.groups.tolist()


def test_weighted_references_give_about_the_regressions_of_all(monkeypatch):
    """With a strong penalty, the slope grows with the number of samples, so the weights matter."""
    rng, labels = np.random.default_rng(0), np.repeat([0, 1], [4000, 2000])
    known = rng.normal(0.5, 0.1, (6000, 2)) + 0.1 * (labels[:, None] == [0, 1])
    fitted = []
    for most in (10_000, 500):
        monkeypatch.setattr(cross_specificity, "MAX_REFERENCES", most)
        fitted.append(CrossSpecificity(c=0.01).fit(known, labels, [0, 1]).coefficients_)
    assert fitted[1] == pytest.approx(fitted[0], abs=0.12) and (fitted[0] != fitted[1]).all()


def test_bitr_compares_only_a_sample_of_pairs_and_ranks_as_well(monkeypatch):
    images, texts, labels = two_views(0, count=600)
    sizes, maps, losses = [], [], bitr.output_losses
    monkeypatch.setattr(
        bitr,
        "output_losses",
        lambda *arguments: sizes.append(len(arguments[0])) or losses(*arguments),
    )
    for most in (600, 150):
        monkeypatch.setattr(bitr, "MAX_PAIRS", most)
        similarity = BITR().fit(images, texts, labels).similarity(images, texts)
        maps.append(average_precision(similarity, labels, labels).mean())
    assert sizes == [600, 600, 150, 150] and maps[1] == pytest.approx(maps[0], abs=0.03)
