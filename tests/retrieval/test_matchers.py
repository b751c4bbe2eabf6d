import itertools

import cvxpy as cp
import numpy as np
import pytest
from cca_zoo.linear import CCA as ZooCCA
from scipy import linalg
from sklearn.base import clone
from sklearn.linear_model import LogisticRegression
from sklearn.metrics.pairwise import cosine_similarity

from crossground import BITR, C3A, CCA, MVA, SM, PosteriorMatcher, average_precision
from crossground.retrieval.classifiers.experts import RIDGES, discriminants
from crossground.retrieval.classifiers.posterior import fit_posterior
from crossground.retrieval.collection import Collection
from crossground.retrieval.evaluation.tuning import tune, tune_reranker
from crossground.retrieval.matchers.base import load_matcher, save_matcher
from crossground.retrieval.matchers.bitr import LOSSES, output_losses
from crossground.retrieval.matchers.cca import CcaGrid
from crossground.retrieval.matchers.structural_svm import fit_structural_svm
from crossground.specs.catalogue import list_parts
from helpers import refusal, two_views

MATCHERS = {
    "cca": CCA,
    "sm": SM,
    "c3a": C3A,
    "mva": MVA,
    "bitr": BITR,
    "posterior": PosteriorMatcher,
}
every_matcher = pytest.mark.parametrize("name", MATCHERS)


def generalized_eigenvectors(views, ridge):
    """S w = lambda D w, written out densely."""
    joint, ends = (
        np.cov(np.hstack(views).T, bias=True),
        np.cumsum([0, *(v.shape[1] for v in views)]),
    )
    blocks = [joint[a:b, a:b] for a, b in itertools.pairwise(ends)]
    added = linalg.block_diag(*(ridge * linalg.eigvalsh(b)[-1] * np.eye(len(b)) for b in blocks))
    values, vectors = linalg.eigh(joint + added, linalg.block_diag(*blocks) + added)
    return values[::-1], np.split(vectors[:, ::-1], ends[1:-1])


def test_cca_agrees_with_cca_zoo():
    x, y, _ = two_views(0)
    u, v = ZooCCA(4).fit([x, y]).transform([x, y])
    expected = (1 + cosine_similarity(u / u.std(axis=0), v / v.std(axis=0))) / 2
    assert CCA(0, 4, power=0).fit(x, y).similarity(x, y) == pytest.approx(expected, abs=1e-6)


@pytest.mark.parametrize("shape", [(90, (7, 5)), (12, (30, 20))])
def test_ridge_cca_and_mva_solve_their_eigenproblems(shape):
    x, y, labels = two_views(1, *shape)
    for matcher, views in ((CCA(0.1, 3, 1), [x, y]), (MVA(0.1, 3, 4), [x, y, np.eye(3)[labels]])):
        values, vectors = generalized_eigenvectors(views, 0.1)
        scale = (values[:3] - (len(views) == 2)) ** matcher.power  # with two views lambda = 1 + rho
        u, v = (
            (view - view.mean(axis=0)) @ w[:, :3] * scale
            for view, w in zip((x, y), vectors, strict=False)
        )
        assert matcher.fit(x, y, labels).similarity(x, y) == pytest.approx(
            (1 + cosine_similarity(u, v)) / 2
        )


@pytest.mark.parametrize("seed", range(3))
def test_c3a_is_cca_on_the_enumerated_pairs(seed):
    x, y, labels = two_views(seed, 40)
    rows, columns = np.nonzero(labels[:, None] == labels[:25])
    expected = CCA(0.05).fit(x[rows], y[columns]).similarity(x, y)
    assert C3A(0.05).fit(x, y[:25], labels, labels[:25]).similarity(x, y) == pytest.approx(expected)


@pytest.mark.parametrize("classes", [2, 4])
def test_sm_is_the_cosine_of_scikit_learns_posteriors(classes):
    x, y, labels = two_views(2, classes=classes)
    scaled = [(v - v.mean(axis=0)) / np.sqrt(v.var(axis=0).sum()) for v in (x, y)]
    u, v = (LogisticRegression(C=10).fit(rows, labels).predict_proba(rows) for rows in scaled)
    assert SM().fit(x, y, labels).similarity(x, y) == pytest.approx(
        (1 + cosine_similarity(u, v)) / 2
    )


@pytest.mark.parametrize("loss", LOSSES)
def test_the_structural_svm_solves_its_quadratic_program(loss):
    x, y, _ = two_views(3, 12, (4, 3))
    losses = output_losses(y, loss)
    w, slack = cp.Variable((4, 3)), cp.Variable(12)
    margins = [
        x[i] @ w @ (y[i] - y[j]) >= losses[i, j] - slack[i] for i in range(12) for j in range(12)
    ]
    cp.Problem(cp.Minimize(cp.sum_squares(w) / 2 + 0.5 * cp.mean(slack)), margins).solve(
        cp.CLARABEL
    )
    assert np.abs(w.value).max() > 0.01
    assert fit_structural_svm(x, y, losses, 0.5, 1e-7) == pytest.approx(w.value, abs=5e-3)


def test_bitr_losses_by_hand_and_its_range():
    found = [output_losses(np.array([[3.0, 0], [0, 4]]), loss)[0, 1] for loss in LOSSES]
    assert found == [7, 25, 1]
    x, y, _ = two_views(4)
    scores = BITR(components=None).fit(x, y).similarity(y, x, "t2i")
    assert (scores.min(), scores.max()) == pytest.approx((0, 1))


@every_matcher
def test_constant_and_repeated_features_with_few_samples_still_retrieve(name):
    x, y, labels = two_views(5, 60, (80, 5))
    x = np.hstack([x, x[:, :5], np.full((60, 2), 0.1)])
    y = np.exp(y / 4) / np.exp(y / 4).sum(axis=1, keepdims=True)  # rank 4, like topic shares
    scores = MATCHERS[name]().fit(x[:30], y[:30], labels[:30]).similarity(x[30:], y[30:])
    chance = (labels[30:, None] == labels[30:]).mean()
    assert average_precision(scores, labels[30:], labels[30:]).mean() > chance + 0.15
    flat = MATCHERS[name]().fit(np.full((60, 3), 0.1), y, labels).similarity(x[:, :3], y)
    assert np.isfinite(flat).all() and np.ptp(flat, axis=0).max() < 1e-6


@every_matcher
def test_a_matcher_clones_saves_and_checks_its_input(name, tmp_path):
    x, y, labels = two_views(6)
    matcher = clone(MATCHERS[name]()).fit(x, y, labels)
    save_matcher(tmp_path / "m", name, matcher)
    assert load_matcher(tmp_path / "m").similarity(y, x, "t2i") == pytest.approx(
        matcher.similarity(y, x, "t2i")
    )
    assert "with 7 features" in refusal(matcher.similarity, y, x)
    with pytest.raises(ValueError, match="NaN"):
        matcher.fit(x * np.nan, y, labels)


def test_folds_keep_an_images_captions_together_and_tuning_finds_the_better_setting():
    x, y, labels = two_views(7, 60, (50, 40))
    samples = Collection.from_arrays(x, y, labels, None)
    samples.captions = samples.texts[::-1]
    held = []
    for fitted_on, held_out in samples.folds(3, 0):
        assert not set(fitted_on.with_captions("texts").groups) & set(held_out.images.groups)
        held += list(held_out.images.groups)
    assert sorted(held) == list(range(60))
    assert tune(CCA, samples, CcaGrid(ridge=[1e-9, 0.1]), 3, 0)[0].ridge == 0.1


@pytest.mark.parametrize("count", [12, 60])
def test_the_discriminants_solve_their_normal_equations(count):
    rng = np.random.default_rng(count)
    residuals, means = rng.normal(size=(count, 20)), rng.normal(size=(3, 20))
    covariance = residuals.T @ residuals / count
    for share, (weights, bias) in zip(RIDGES, discriminants(residuals, means), strict=True):
        inverse = linalg.inv(covariance + share * covariance.trace() / 20 * np.eye(20))
        assert weights == pytest.approx(inverse @ means.T)
        assert bias == pytest.approx([-mean @ inverse @ mean / 2 for mean in means])


def test_posteriors_approach_the_true_ones_of_unbalanced_gaussians():
    rng, centres, shares = np.random.default_rng(0), 1.5 * np.eye(3, 4), np.array([0.7, 0.2, 0.1])
    labels = rng.choice(3, 3000, p=shares)
    x = centres[labels] + rng.normal(size=(3000, 4))
    found = fit_posterior(Collection.from_arrays(x, x, labels, None)).predict(x, "images")
    true = shares * np.exp(-((x[:, None] - centres) ** 2).sum(axis=2) / 2)
    assert np.abs(found - true / true.sum(axis=1, keepdims=True)).mean() < 0.015


def test_the_posterior_mixes_in_the_cosine_through_the_public_fit():
    x, _, labels = two_views(8)
    y = x + np.random.default_rng(0).normal(0, 0.1, x.shape)
    alone, mixed = (
        2 * PosteriorMatcher(mix).fit(x, y, labels).similarity(x, y) - 1 for mix in (0, 3)
    )
    cosines = cosine_similarity(x - x.mean(axis=0), y - y.mean(axis=0))
    assert mixed == pytest.approx((alone + 3 * cosines) / 4)
    apart = [PosteriorMatcher(mix).fit(x, y, labels, aligned=False) for mix in (0, 3)]
    assert apart[0].similarity(x, y) == pytest.approx(apart[1].similarity(x, y))


@pytest.mark.parametrize("part", list_parts("matchers").values(), ids=lambda part: part.name)
def test_two_classes_of_two_samples_can_be_tuned_on(part):
    x = np.eye(2)[[0, 0, 1, 1]] + np.random.default_rng(0).normal(0, 0.05, (4, 2))
    training = Collection.from_arrays(
        x, x[:, ::-1] if part.needs_classes else x, list("aabb"), None
    )
    training.aligned = True
    tuned = tune(part.load(), training, part.settings(), 3, 0)
    for reranker in list_parts("rerankers").values():
        tune_reranker(reranker, reranker.settings(), tuned, 0)
    scores = tuned.matcher.similarity(x, training.texts.vectors)
    assert average_precision(scores, list("aabb"), list("aabb")).mean() == 1
