from itertools import permutations

import numpy as np
import pytest

from crossground import solve
from crossground.localization.solvers.cvxpy_model import solve_program
from crossground.localization.solvers.lp_search import is_fractional, relax, search_support
from crossground.localization.solvers.problem import MatchingProblem, PairTerm, top_regions
from helpers import refusal

SHAPES = {
    "none": [],
    "single": [(0, 1)],
    "chain": [(0, 1), (1, 2), (2, 3)],
    "shared owner": [(0, 1), (0, 2), (0, 3)],
    "cycle": [(0, 1), (1, 2), (2, 0)],
    "repeated": [(0, 1), (1, 0), (2, 3)],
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
    ("solver", "cases"), [("exact", 120), ("cvxpy_model", 15), ("lp_search", 30)]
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


def test_edge_cases_and_bad_input():
    assert solve(np.empty((0, 3))).tolist() == []
    assert solve(np.empty((2, 0))).tolist() == [-1, -1]
    assert "finite" in refusal(solve, [[np.nan]])
    assert "no negative" in refusal(solve, np.eye(2), [(0, 1, -np.eye(2))])
    assert "two different phrases" in refusal(solve, np.eye(2), [(0, 2, np.eye(2))])
