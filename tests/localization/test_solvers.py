from itertools import combinations, pairwise, permutations, product

import numpy as np
import pytest

from crossground import solve
from crossground.localization.solvers import exact, hard
from crossground.localization.solvers.cvxpy_model import solve_program
from crossground.localization.solvers.lp_search import is_fractional, relax, search_support
from crossground.localization.solvers.problem import MatchingProblem, PairTerm, top_regions
from crossground.localization.solvers.relaxation import Relaxation
from helpers import refusal

SHAPES = {
    "none": [],
    "single": [(0, 1)],
    "chain": [(0, 1), (1, 2), (2, 3)],
    "shared owner": [(0, 1), (0, 2), (0, 3)],
    "cycle": [(0, 1), (1, 2), (2, 0)],
    "repeated": [(0, 1), (1, 0), (2, 3)],
    "dense": list(combinations(range(4), 2)),
}


def random_case(seed, links):
    """Every third case has ties, and some have more phrases than regions."""
    rng = np.random.default_rng(seed)
    phrases, regions = rng.integers(4, 6), rng.integers(2, 7)
    draw = (
        (lambda *s: rng.integers(3, size=s) * 1.0) if seed % 3 == 0 else (lambda *s: rng.random(s))
    )
    scores = draw(phrases, regions) + draw(regions) - 2
    return (
        scores,
        [(a, b, draw(regions, regions) * rng.choice([0.2, 2])) for a, b in links],
        int(rng.integers(1, 7)),
    )


def value(scores, relations, top_k, choice):
    total = sum(scores[phrase, region] for phrase, region in enumerate(choice) if region >= 0)
    best = [sorted(range(len(row)), key=lambda n, row=row: -row[n])[:top_k] for row in scores]
    return total + sum(
        g[choice[a], choice[b]]
        for a, b, g in relations
        if choice[a] in best[a] and choice[b] in best[b]
    )


def brute_force(scores, relations, top_k):
    options = [*range(scores.shape[1]), *[-1] * (len(scores) - scores.shape[1])]
    return max(
        value(scores, relations, top_k, choice) for choice in permutations(options, len(scores))
    )


def problem_of(scores, relations, top_k):
    tops = [top_regions(row, top_k) for row in scores]
    terms = [PairTerm(a, b, tops[a], tops[b], g[np.ix_(tops[a], tops[b])]) for a, b, g in relations]
    spare = np.zeros((len(scores), max(0, len(scores) - scores.shape[1])))
    return MatchingProblem(np.hstack([scores, spare]), terms)


def best_within_the_lp(scores, relations, top_k):
    """The paper's search may miss the optimum, but not the best matching that its LP allows."""
    y = relax(problem_of(scores, relations, top_k))
    return max(
        value(scores, relations, top_k, [n if n < scores.shape[1] else -1 for n in choice])
        for choice in permutations(range(y.shape[1]), len(y))
        if y[range(len(y)), choice].min() > 1e-6
    )


@pytest.mark.parametrize("shape", SHAPES)
@pytest.mark.parametrize(
    ("solver", "cases"), [("exact", 60), ("cvxpy_model", 9), ("lp_search", 20)]
)
def test_solvers_against_brute_force(solver, cases, shape):
    for seed in range(cases):
        scores, relations, top_k = case = random_case(seed, SHAPES[shape])
        choice = solve(scores, relations, top_k=top_k, solver=solver)
        matched = choice[choice >= 0]
        assert len(set(matched)) == len(matched) == min(scores.shape)
        found, optimum = value(*case, choice), brute_force(*case)
        if solver == "lp_search" and relations:
            assert found == pytest.approx(best_within_the_lp(*case)), seed
        else:
            assert found == pytest.approx(optimum), seed


def test_the_two_lps_agree_and_a_whole_solution_is_optimal():
    fractional = misses = 0
    for seed in range(1, 120):
        scores, *_ = case = random_case(seed, SHAPES["cycle"])
        if seed % 3 == 0 or len(scores) > scores.shape[1]:
            continue
        problem = problem_of(*case)
        y, (expected, bound), optimum = relax(problem), solve_program(problem), brute_force(*case)
        assert y == pytest.approx(expected, abs=1e-6) and bound >= optimum - 1e-9
        missed = problem.value(search_support(problem, y)) < optimum - 1e-9
        assert is_fractional(y) or not missed
        fractional, misses = fractional + is_fractional(y), misses + missed
    assert fractional > misses > 0


def value_with_absent(scores, relations, top_k, absent, choice):
    return value(scores, relations, top_k, choice) + absent[np.array(choice) < 0].sum()


@pytest.mark.parametrize("shape", ["none", "chain", "cycle"])
@pytest.mark.parametrize(
    ("solver", "cases"), [("exact", 30), ("cvxpy_model", 9), ("lp_search", 15)]
)
def test_a_phrase_takes_no_region_where_that_scores_more(solver, cases, shape):
    left_out = set()
    for seed in range(cases):
        scores, relations, top_k = case = random_case(seed, SHAPES[shape])
        phrases, regions = scores.shape
        absent = np.random.default_rng(seed).choice(scores.ravel(), phrases)  # so there are ties
        if seed % 2:
            absent[:] = absent[0]
        choice = solve(
            scores, relations, top_k=top_k, solver=solver, absent=absent[0] if seed % 2 else absent
        )
        assert len(set(choice[choice >= 0])) == (choice >= 0).sum()
        allowed = np.ones((phrases, regions + 1), bool)
        if solver == "lp_search" and relations:
            spare = np.where(np.eye(phrases), absent, absent[:, None] - 1)
            y = relax(MatchingProblem(np.hstack([scores, spare]), problem_of(*case).terms)) > 1e-6
            allowed = np.column_stack([y[:, :regions], y[:, regions:].any(axis=1)])
        optimum = max(
            value_with_absent(*case, absent, other)
            for other in product(*([n for n in range(-1, regions) if row[n]] for row in allowed))
            if len({*other, -1}) == phrases + 1 - other.count(-1)
        )
        assert value_with_absent(*case, absent, choice) == pytest.approx(optimum), seed
        left_out.add((choice < 0).sum())
    assert len(left_out) > 2


def test_absent_by_hand():
    scores, bonus = [[0.9, 0.1], [0.2, 0.3]], [[0, 0.4], [0, 0]]
    assert solve(scores, absent=0.5).tolist() == [0, -1]
    assert solve(scores, [(0, 1, bonus)], absent=0.5).tolist() == [0, 1]
    assert solve(scores, absent=[1, 0]).tolist() == [-1, 1]
    assert solve(np.empty((2, 0)), absent=0).tolist() == [-1, -1]
    for bad in (np.nan, [0, 0, 0]):
        assert "absent is a finite number" in refusal(solve, scores, absent=bad)


@pytest.mark.parametrize("shape", [name for name in SHAPES if name != "none"])
@pytest.mark.parametrize(
    "rounds", [((0, 1000),), ((30, 1000),), ((3, 1),)], ids=["beam", "tightened", "highs"]
)
def test_each_way_through_a_hard_case_against_brute_force(rounds, shape, monkeypatch):
    monkeypatch.setattr(exact, "QUICK_NODES", 1)
    monkeypatch.setattr(hard, "ROUNDS", rounds)
    monkeypatch.setattr(hard, "FIRST_CORE", 15)
    # The local search would solve cases this small alone.
    monkeypatch.setattr(hard._Best, "_reassigned", lambda self, regions, first: regions)
    for seed in range(15):
        scores, relations, top_k = case = random_case(seed, SHAPES[shape])
        choice = solve(scores, relations, top_k=top_k)
        assert len(set(choice[choice >= 0])) == (choice >= 0).sum() == min(scores.shape)
        assert value(*case, choice) == pytest.approx(brute_force(*case)), seed


@pytest.mark.parametrize("seed", range(8))
def test_the_losses_account_for_every_matchings_value(seed):
    problem = problem_of(*random_case(seed, SHAPES["dense"] + SHAPES["repeated"]))
    phrases, regions = problem.weights.shape
    relaxation = Relaxation(problem, np.zeros(regions))
    relaxation.tighten(problem.value(np.arange(phrases)), 10)
    losses = relaxation.losses()
    for choice in list(permutations(range(regions), phrases))[::7]:
        parts = [*losses.phrases[range(phrases), choice], *np.delete(losses.prices, choice)]
        for *ends, table in losses.branches + losses.chords:
            parts.append(table[*(end.states[choice[end.phrase]] for end in ends)])
        assert min(parts) >= 0
        assert losses.bound - sum(parts) == pytest.approx(problem.value(np.array(choice)))


def near_tied(seed, phrases, regions, links):
    rng = np.random.default_rng(seed)
    scores = rng.random((phrases, regions)) / 100
    return scores, [(a, b, rng.random((regions, regions))) for a, b in links]


@pytest.mark.parametrize("seed", range(2))
def test_a_long_near_tied_chain_agrees_with_dynamic_programming_over_subsets(seed):
    scores, relations = near_tied(seed, 13, 14, pairwise(range(13)))
    subsets, bits = np.arange(2**14)[:, None], 2 ** np.arange(14)
    best = np.where(subsets == bits, scores[0], -np.inf)  # by the regions used, and the last
    for _, phrase, bonus in relations:
        extended = (best[:, :, None] + bonus).max(axis=1) + scores[phrase]
        best = np.where(subsets & bits, extended[subsets ^ bits, range(14)], -np.inf)
    assert value(scores, relations, 14, solve(scores, relations)) == pytest.approx(best.max())


def test_a_budget_ends_the_search_and_says_if_the_answer_is_proven(monkeypatch):
    monkeypatch.setattr(hard, "ROUNDS", ((20, 2),))
    monkeypatch.setattr(hard._Best, "_reassigned", lambda self, regions, first: regions)
    scores, relations = near_tied(1, 7, 7, combinations(range(7), 2))
    optimum = brute_force(scores, relations, 7)
    answers = [solve(scores, relations, budget=budget) for budget in (0, 2, 2, 10**12)]
    values = [value(scores, relations, 7, answer.regions) for answer in answers]
    assert [answer.proven for answer in answers] == [False, False, False, True]
    assert values[0] < optimum == pytest.approx(values[-1])
    assert answers[1].regions.tolist() == answers[2].regions.tolist()
    assert all(sorted(answer.regions) == list(range(7)) for answer in answers)
    assert type(solve(scores)) is np.ndarray


def test_a_budgeted_solver_remembers_an_unproven_answer(monkeypatch):
    monkeypatch.setattr(hard, "ROUNDS", ((2, 2),))
    solver = exact.BudgetedSolver(1)
    # More relations than Python could recurse over.
    scores, relations = near_tied(0, 50, 50, combinations(range(50), 2))
    assert len(set(solver(problem_of(scores, relations, 5)))) == 50
    assert solver(MatchingProblem(np.eye(2))).tolist() == [0, 1] and not solver.proven


def test_edge_cases_and_bad_input():
    assert solve(np.empty((0, 3))).tolist() == []
    assert solve(np.empty((2, 0))).tolist() == [-1, -1]
    assert "finite" in refusal(solve, [[np.nan]])
    assert "no negative" in refusal(solve, np.eye(2), [(0, 1, -np.eye(2))])
    assert "two different phrases" in refusal(solve, np.eye(2), [(0, 2, np.eye(2))])
    for options in ({"budget": -1}, {"budget": 0.5}, {"budget": 1, "solver": "lp_search"}):
        assert "a budget is" in refusal(solve, np.eye(2), **options)
