from itertools import permutations

import numpy as np
import pandas as pd
import pytest
import pytrec_eval
from sklearn.linear_model import LogisticRegression

from crossground import C3A, CCA, CrossSpecificity, average_precision, rank_by_class
from crossground.retrieval.classifiers.evidence import ClassEvidence, gallery_evidence
from crossground.retrieval.collection import DIRECTIONS, Collection
from crossground.retrieval.evaluation import queries as evaluation
from crossground.retrieval.evaluation.metrics import partner_ranks, recall_at
from crossground.retrieval.evaluation.summary import retrieval_metrics
from crossground.retrieval.evaluation.tuning import tune, tune_reranker
from crossground.retrieval.matchers.cca import CcaGrid
from crossground.retrieval.rerankers.base import Gallery
from crossground.retrieval.rerankers.cross_specificity import cross_specificity, fit_regressions
from crossground.specs.catalogue import list_parts
from helpers import refusal, two_views


def test_ap_agrees_with_trec_eval():
    rng = np.random.default_rng(0)
    scores, asked, labels = rng.random((20, 60)), rng.integers(4, size=20), rng.integers(4, size=60)
    truth = {
        str(q): {str(n): int(label == asked[q]) for n, label in enumerate(labels)}
        for q in range(20)
    }
    run = {str(q): {str(n): score for n, score in enumerate(scores[q])} for q in range(20)}
    expected = pytrec_eval.RelevanceEvaluator(truth, {"map"}).evaluate(run)
    assert average_precision(scores, asked, labels) == pytest.approx(
        [expected[q]["map"] for q in run]
    )


@pytest.mark.parametrize("seed", range(15))
def test_ties_count_as_the_mean_over_all_orders(seed):
    rng = np.random.default_rng(seed)
    scores, labels = rng.integers(3, size=6), np.append(1, rng.integers(2, size=5))
    orders = [list(o) for o in permutations(range(6)) if (np.diff(scores[list(o)]) <= 0).all()]
    precisions = [(labels[o].cumsum() / np.arange(1, 7))[labels[o] == 1].mean() for o in orders]
    assert average_precision(scores[None], [1], labels)[0] == pytest.approx(np.mean(precisions))
    found = recall_at(2, *partner_ranks(scores[None] * 1.0, np.arange(6)[None] == 0))
    assert found[0] == pytest.approx(np.mean([0 in order[:2] for order in orders]))


@pytest.mark.parametrize(("c", "gap"), [(0.1, 0.1), (100, 0.1), (100, 0.6), (1e5, 0.6), (1, 0)])
def test_regressions_agree_with_scikit_learn_even_when_separable(c, gap):
    rng = np.random.default_rng(1)
    positives, negatives = 0.4 * rng.random((8, 20)) + gap, 0.4 * rng.random((8, 15))
    for fitted, *sides in zip(
        fit_regressions(positives, negatives, c), positives, negatives, strict=True
    ):
        oracle = LogisticRegression(C=c, solver="newton-cholesky", tol=1e-12)
        oracle.fit(np.concatenate(sides)[:, None], [1] * 20 + [0] * 15)
        assert fitted == pytest.approx([oracle.intercept_[0], oracle.coef_[0, 0]], abs=1e-4)


def test_cross_specificity_by_hand():
    similarity, training = (
        np.array([[0.9, 0.1], [0.7, 0.2], [0.3, 0.4], [0.1, 0.6]]),
        np.array(list("aabb")),
    )
    scores = cross_specificity(
        lambda r, c: similarity[np.ix_(r, c)], training, np.array(list("ab"))
    )
    assert scores == pytest.approx([0.8, 0.5])
    # Each item's classes mirror around 0.5 and 0.4, so the logit is zero there.
    similarity[:, 1] = [0.1, 0.3, 0.5, 0.7]
    fitted = CrossSpecificity(10).fit(similarity, training, list("ab"))
    assert fitted.transform([[0.5, 0.4]])[0] == pytest.approx([0, 0], abs=1e-8)
    assert "class 'c' has no training" in refusal(fitted.fit, similarity, training, list("ac"))


def test_rank_by_class_orders_classes_and_then_items():
    scores = rank_by_class([[0.9, 0.2, 0.5, 0.1]], [[0.3, 0.7]], [0, 1, 1, 0])
    assert np.argsort(-scores[0]).tolist() == [2, 1, 0, 3]


@pytest.fixture(scope="module")
def rank():
    x, y, labels = two_views(2, 120, (6, 6))
    training = Collection.from_arrays(x[:80], y[:80], labels[:80], None)
    training.aligned = True
    matcher, evidence = CCA().fit_collection(training), ClassEvidence.fit(training, 0)

    def ranked(change=lambda test: None):
        test = Collection.from_arrays(x[80:], y[80:], labels[80:], None)
        change(test)
        queries = pd.concat(
            evaluation.rank_queries(
                Gallery(test.samples(searched).vectors, direction, matcher, training, 0, evidence),
                test,
                [(part, {}) for part in list_parts("rerankers").values()],
            )
            for direction, (_, searched) in DIRECTIONS.items()
        )
        return queries.set_index(["direction", "reranker", "query_id"]).sort_index()

    return ranked


def test_results_depend_on_neither_order_nor_blocks(rank, monkeypatch):
    def reverse(test):
        test.images, test.texts = test.images[::-1], test.texts[::-1]

    expected = rank()
    monkeypatch.setattr(evaluation, "BLOCK_CELLS", 130)
    pd.testing.assert_frame_equal(rank(reverse).drop(columns="top"), expected.drop(columns="top"))


def test_only_the_flagged_rerankers_read_gallery_labels(rank):
    def relabel(test):
        test.texts.labels = np.roll(test.texts.labels, 1)

    before, after = rank().loc["i2t"], rank(relabel).loc["i2t"]
    for name, part in list_parts("rerankers").items():
        assert (
            list(before.loc[name, "top"]) != list(after.loc[name, "top"])
        ) == part.reads_gallery_labels


def test_without_the_partner_is_as_if_it_had_never_been_in_the_gallery(rank):
    whole = rank().loc["i2t"]
    for number in (0, 7):

        def remove(test, number=number):
            test.texts = test.texts[test.texts.groups != number]

        lacking = rank(remove).loc["i2t"].xs(number, level="query_id")
        found = whole.xs(number, level="query_id")
        assert list(found["ap_without_partner"]) == pytest.approx(list(lacking["ap"]))
        assert (found["ap"] != found["ap_without_partner"]).any()


def test_with_pair_relevance_only_the_partner_counts(rank):
    def by_pair(test):
        test.relevance = "pair"

    baseline = rank(by_pair).xs("none", level="reranker")
    assert list(baseline["ap"]) == pytest.approx(list(1 / (1 + baseline["partner_above"])))


def test_a_query_with_nothing_relevant_is_counted(rank):
    def drop_a_class(test):
        test.texts = test.texts[test.texts.labels != 0]

    queries = (
        rank(drop_a_class).reset_index().assign(dataset="d", features="f", matcher="cca", seed=0)
    )
    baseline = queries.query("direction == 'i2t' and reranker == 'none'")
    metrics = retrieval_metrics(baseline).set_index("metric")
    assert metrics["value"]["no_relevant_item"] == (baseline["label"] == 0).mean() > 0
    assert metrics["value"]["map"] == pytest.approx(baseline["ap"].sum() / 40)


def test_nan_is_an_input_error():
    x, y, labels = two_views(0)
    spoiled, scores = x.copy(), np.random.default_rng(0).random((90, 90))
    spoiled[3, 1] = np.nan
    matcher = C3A().fit(x, y, labels)
    scores[3, 1] = np.nan
    calls = [
        (C3A().fit, spoiled, y, labels),
        (matcher.similarity, spoiled, y),
        (CrossSpecificity().fit, scores, labels, labels),
        (rank_by_class, scores, np.eye(3)[labels], labels),
        (average_precision, scores, labels, labels),
    ]
    for call in calls:
        assert "NaN" in refusal(*call), call[0]


def test_gallery_evidence_by_hand():
    # The cosines standardise to -1, 1, 1 and -1. The third class has no item.
    found = gallery_evidence(np.array([[0.1, 0.5, 0.5, 0.1]]), np.array([0, 0, 0, 1]), 3, 2.0)
    assert found[0] == pytest.approx([np.log((np.exp(-2) + 2 * np.exp(2)) / 3) / 2, -1, 0])


def test_the_penalty_is_the_one_with_the_best_held_out_map():
    x, y, labels = two_views(3, 90)
    training = Collection.from_arrays(x, y, labels, None)
    tuned = tune(CCA, training, CcaGrid(), 3, 0)
    part, choices = list_parts("rerankers")["cross_specificity"], (1e-3, 1e4, 1)
    chosen = tune_reranker(part, part.settings(c=choices), tuned, 0)[0]
    for direction, (asked, searched) in DIRECTIONS.items():
        maps = np.zeros(len(choices))
        for (matcher, *_), (fitted_on, held_out) in zip(
            tuned.folds, training.folds(3, 0), strict=True
        ):
            known, queries = fitted_on.samples(asked), held_out.samples(asked)
            items = held_out.samples(searched)
            before, now = (
                matcher.similarity(s.vectors, items.vectors, direction) for s in (known, queries)
            )
            for n, c in enumerate(choices):
                scores = CrossSpecificity(c).fit(before, known.labels, items.labels).transform(now)
                maps[n] += average_precision(scores, queries.labels, items.labels).mean()
        assert len(set(maps)) == 3 and chosen[direction] == {"c": choices[maps.argmax()]}
