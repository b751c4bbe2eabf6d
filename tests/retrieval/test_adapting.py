"""MRR and nDCG, the two methods that read no gallery label, and the choice among rankings."""

from itertools import permutations

import numpy as np
import pandas as pd
import pytest
import pytrec_eval
import torch
from sklearn.metrics import ndcg_score

from crossground.numerics.familiarity import familiar_to
from crossground.reporting.tables.comparisons import RetrievalResults
from crossground.reporting.verdicts.retrieval import retrieval_verdict
from crossground.retrieval.collection import Collection
from crossground.retrieval.evaluation.choice import Goal, Score, candidates
from crossground.retrieval.evaluation.comparisons import comparison_table
from crossground.retrieval.evaluation.metrics import Ranking, average_precision
from crossground.retrieval.evaluation.tuning import tune
from crossground.retrieval.matchers import contrastive
from crossground.retrieval.matchers.adapted import Adapted, AdaptedGrid
from crossground.retrieval.matchers.base import unit
from crossground.retrieval.matchers.zero_shot import ZeroShot
from crossground.retrieval.rerankers.base import Gallery
from crossground.retrieval.rerankers.normalised import Normalised


@pytest.fixture
def ranked():
    """Truth and scores as the oracles take them, and our MRR and nDCG."""
    rng = np.random.default_rng(0)
    scores, hits = rng.random((30, 40)), [rng.permutation(40)[: 1 + n % 15] for n in range(30)]
    truth = {f"q{q:02}": {str(n): 1 for n in found} for q, found in enumerate(hits)}
    run = {f"q{q:02}": {str(n): s for n, s in enumerate(row)} for q, row in enumerate(scores)}
    ranking = Ranking(scores, np.array([np.isin(range(40), found) for found in hits]))
    return truth, run, [ranking.reciprocal_rank(), ranking.ndcg()]


def test_mrr_and_ndcg_agree_with_trec_eval(ranked):
    truth, run, ours = ranked
    theirs = pytrec_eval.RelevanceEvaluator(truth, {"recip_rank", "ndcg_cut_10"}).evaluate(run)
    for name, values in zip(("recip_rank", "ndcg_cut_10"), ours, strict=True):
        assert values == pytest.approx([theirs[query][name] for query in truth])


def test_ndcg_with_ties_agrees_with_scikit_learn():
    rng = np.random.default_rng(0)
    scores, relevant = rng.integers(5, size=(30, 40)) * 1.0, rng.random((30, 40)) < 0.3
    theirs = [ndcg_score([truth], [row], k=10) for truth, row in zip(relevant, scores, strict=True)]
    assert Ranking(scores, relevant).ndcg() == pytest.approx(theirs)


@pytest.mark.parametrize("seed", range(6))
def test_a_tie_counts_as_the_mean_over_its_orders(seed):
    rng = np.random.default_rng(seed)
    scores, relevant = rng.integers(3, size=6) * 1.0, rng.permutation(6)[: 1 + seed % 3]
    orders = [scores + np.array(order) / 10 for order in permutations(range(6))]
    rows = np.array([scores, *orders])
    ranking = Ranking(rows, np.tile(np.isin(range(6), relevant), (len(rows), 1)))
    for values in (ranking.reciprocal_rank(), ranking.ndcg(3), ranking.average_precision()):
        assert values[0] == pytest.approx(values[1:].mean())


def aligned_pairs(count=240, twist=0.0, noise=0.5):
    """With `twist`, texts are turned against their images, as by a shop's own words."""
    rng = np.random.default_rng(1)
    labels = np.arange(count) % 4
    content = 0.8 * np.eye(16)[labels] * 3 + rng.normal(size=(count, 16))
    texts = content + twist * np.roll(content, 1, axis=1)
    return *(unit(rows + noise * rng.normal(size=rows.shape)) for rows in (content, texts)), labels


def recall(matcher, x, y):
    return np.mean(matcher.similarity(y, x, "t2i").argmax(axis=1) == np.arange(len(x)))


def test_normalising_takes_off_the_mean_of_the_nearest_training_queries():
    x, y, _ = aligned_pairs(60)
    training = Collection.from_arrays(x[:40], y[:40], None, None)
    gallery = Gallery(x[40:], "t2i", ZeroShot().fit_collection(training), training)
    found = Normalised(gallery, 0.75, 4).scores(y[40:], gallery.similarity(y[40:]))
    levels = np.sort(y[:40] @ x[40:].T, axis=0)[-4:].mean(axis=0)
    assert 2 * found - 1 == pytest.approx(y[40:] @ x[40:].T - 0.75 * levels)


def test_the_contrastive_loss_and_gradient_agree_with_torch():
    rng, owners = np.random.default_rng(0), np.array([0, 0, 1, 2, 2, 3])
    block = contrastive.Block(*(0.1 * rng.normal(size=s) for s in ((6, 4), (6, 3), (4, 2))), owners)
    weights = torch.tensor(rng.normal(size=(3, 2)), requires_grad=True)
    cosines, texts, images = map(torch.tensor, block[:3])
    logits = contrastive.SCALE * (cosines + texts @ weights @ images.T)
    loss = torch.nn.functional.cross_entropy(logits, torch.tensor(owners), reduction="sum")
    for text, image in enumerate(owners):
        rivals = (owners != image) | (np.arange(6) == text)
        loss = loss + logits[rivals, image].logsumexp(0) - logits[text, image]
    loss.backward()
    value, gradient = contrastive.contrastive_loss(weights.detach().numpy(), block)
    assert value == pytest.approx(loss.item()) and gradient == pytest.approx(weights.grad.numpy())


def test_adapted_with_everything_off_ranks_as_the_zero_shot_model():
    x, y, labels = aligned_pairs(60)
    found = Adapted(None, 0, 0).fit(x, y, labels).similarity(x, y)
    assert np.corrcoef(found.ravel(), (x @ y.T).ravel())[0, 1] == pytest.approx(1)


def test_adapted_learns_a_twist_from_pairs_and_classes_from_labels():
    x, y, labels = aligned_pairs(400, twist=1.0)
    train, test = slice(300), slice(300, None)
    zero_shot = ZeroShot().fit(x, y)
    by_pairs = Adapted(500, 0, 0).fit(x[train], y[train])
    assert recall(by_pairs, x[test], y[test]) > recall(zero_shot, x[test], y[test]) + 0.2
    both = Adapted(500, 0, 0.4).fit(x[train], y[train], labels[train])
    maps = [
        average_precision(matcher.similarity(x[test], y[test]), labels[test], labels[test]).mean()
        for matcher in (by_pairs, both)
    ]
    assert maps[1] > maps[0] + 0.05


def test_tuning_keeps_the_zero_shot_models_recall_unless_told_not_to():
    x, y, labels = aligned_pairs()
    training = Collection.from_arrays(x, y, labels, None)
    training.aligned = True
    grid = AdaptedGrid(penalty=[None], normalise=[0], class_weight=[0, 50], anchor=[0])
    kept, free = (tune(Adapted, training, grid, 3, 0, keep) for keep in (True, False))
    assert (kept.matcher.class_weight, free.matcher.class_weight) == (0, 50)
    assert free.score.map > kept.score.map and free.score.recall < kept.score.recall


def test_the_choice_by_hand():
    scores = [Score(0.5, 0.7), Score(0.9, 0.4), Score(0.6, 0.7), Score(0.55, 0.8)]
    goals = [Goal("class", 0.7), Goal("class", None), Goal("pair"), Goal("class", 0.9)]
    assert [goal.best(scores) for goal in goals] == [2, 1, 3, 1]
    tied = {"goal": ["class", 0.7], "validation": dict.fromkeys(("normalised", "none"), (0.5, 0.7))}
    found, chosen = candidates([tied | {"matcher": name} for name in ("adapted", "zero_shot")])
    assert found[chosen][:2] == ("zero_shot", "none")


@pytest.mark.parametrize(
    ("chosen", "ap", "said"),
    [
        (
            "adapted",
            [0.75] * 8,
            "zero-shot model's 50.0. The difference is +25.0 (+25.0 to +25.0), a gain",
        ),
        ("adapted", [0.9, 0.2] * 4, "within noise"),
        ("adapted", [0.25] * 8, "a loss beyond noise"),
        ("zero_shot", [0.75] * 8, "Training did not help"),
    ],
)
def test_the_verdict_judges_the_chosen_ranking_on_the_test_split(chosen, ap, said):
    run = {"dataset": "d", "features": "f"}
    common = run | {"reranker": "none", "seed": 0, "relevance": "class", "generated_data": False}
    queries = pd.concat(
        pd.DataFrame({"ap": values, "query_id": range(8), "split_group": range(8), "matcher": name})
        for name, values in (("zero_shot", [0.5] * 8), ("adapted", ap))
    ).assign(**common, direction="t2i", uses_gallery_labels=False, partner_above=0, partner_tied=1)
    queries["gallery_effect"] = 0.0
    choices = pd.DataFrame(
        common | {"matcher": matcher, "chosen": matcher == chosen}
        for matcher in ("zero_shot", "adapted")
    )
    metrics = choices.drop(columns="chosen").assign(metric="map", n=8, value=[0.5, np.mean(ap)])
    results = RetrievalResults(None, metrics, choices, comparison_table(queries, choices), None)
    verdict = retrieval_verdict(results, [run | {"notes": [], "model": "my models/m"}])
    assert said in verdict and "--model 'my models/m'" in verdict


@pytest.mark.parametrize("matcher", ["zero_shot", "adapted"])
def test_the_verdict_says_when_normalising_won_and_training_did_not(matcher):
    run = {"dataset": "d", "features": "f"}
    common = run | {"seed": 0, "relevance": "class", "generated_data": False}
    choices = pd.DataFrame({"matcher": ["zero_shot", matcher], "reranker": ["none", "normalised"]})
    choices = choices.assign(**common, chosen=[False, True])
    rankings = choices.drop(columns="chosen")
    queries = pd.DataFrame({"ap": 0.5, "query_id": range(8), "split_group": range(8)})
    queries = queries.merge(rankings, how="cross").assign(
        direction="t2i", uses_gallery_labels=False, partner_above=0, partner_tied=1
    )
    compared = comparison_table(queries.assign(gallery_effect=0.0), choices)
    metrics = rankings.assign(metric="map", n=8, value=0.5)
    results = RetrievalResults(None, metrics, choices, compared, None)
    verdict = retrieval_verdict(results, [run | {"notes": [], "model": None}])
    assert ("No trained matcher won" in verdict) == (matcher == "zero_shot")


def test_new_texts_of_the_same_kind_are_familiar_and_others_are_not():
    rng = np.random.default_rng(0)
    topics, other = rng.normal(size=(2, 4, 64))
    known, alike, unlike = (
        unit(rng.normal(size=(200, 4)) @ axes + rng.normal(0, 0.5, (200, 64)))
        for axes in (topics, topics, other)
    )
    is_familiar = familiar_to(known)
    assert (
        np.mean(list(map(is_familiar, alike))) > 0.9 > 0.1 > np.mean(list(map(is_familiar, unlike)))
    )
