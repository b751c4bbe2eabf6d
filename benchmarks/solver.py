"""Times the exact solver on generated problems that are hard: every phrase's scores nearly tie."""

import time
from itertools import combinations, pairwise

import numpy as np
import typer

from crossground import solve
from crossground.localization.solvers.exact import BUDGET
from crossground.localization.solvers.problem import Matching
from crossground.runtime.process import limit_threads

PHRASES, REGIONS, TOP_K = 64, 100, 10
CASES = (
    ("chain", TOP_K, None),
    ("tree", TOP_K, None),
    ("chain", TOP_K, BUDGET),
    ("chain", None, BUDGET),
    ("web", TOP_K, BUDGET),
)


def links(shape: str, rng: np.random.Generator) -> list[tuple[int, int]]:
    if shape == "chain":
        return list(pairwise(range(PHRASES)))
    if shape == "tree":
        return [(int(rng.integers(phrase)), phrase) for phrase in range(1, PHRASES)]
    pairs = list(combinations(range(PHRASES), 2))
    return [pairs[n] for n in rng.choice(len(pairs), 3 * PHRASES, replace=False)]


def main(problems: int = 2) -> None:
    limit_threads(1)
    for shape, top_k, budget in CASES:
        seconds, proven = [], 0
        for seed in range(problems):
            rng = np.random.default_rng(seed)
            scores = rng.random((PHRASES, REGIONS)) / 100
            relations = [(*pair, rng.random((REGIONS, REGIONS))) for pair in links(shape, rng)]
            start = time.process_time()
            answer = solve(scores, relations, top_k=top_k, budget=budget)
            proven += answer.proven if isinstance(answer, Matching) else True
            seconds.append(time.process_time() - start)
        print(
            f"{shape}, top_k {top_k}, budget {budget}: {min(seconds):.1f} to {max(seconds):.1f} s;",
            f"{proven} of {problems} proven best",
            flush=True,
        )


if __name__ == "__main__":
    typer.run(main)
