"""Pre-trains the "visual PC" regressor: do two regions look like an owner and a possession?"""

import numpy as np
import torch
from torch.nn.functional import binary_cross_entropy_with_logits

from crossground.data.boxes import HIT, iou, to_unit
from crossground.localization.examples import Examples
from crossground.localization.language.relations import POSSESSIVE
from crossground.localization.models.geometry import PAIR_FEATURES, pair_features
from crossground.runtime.progress import progress

PENALTY = 1e-3


def labelled_pairs(examples: Examples, geometry: bool, seed: int) -> tuple[np.ndarray, np.ndarray]:
    """Returns rows of (owner vector, possession vector, pair geometry) and whether each is a true
    pair.

    Each true pair comes with a false one, made by swapping one or both ends for another region.
    """
    rng, rows, labels = np.random.default_rng(seed), [], []
    for key in progress(examples.ids_with(POSSESSIVE), "Related pairs"):
        example = examples.for_training(key)
        edges = to_unit(example.boxes, *example.size)
        for sentence in example.sentences:
            truth = example.truth_columns(sentence)
            for first, second, kind in sentence.relations:
                true = truth[[first, second]]
                others = [np.flatnonzero(iou(example.boxes, example.boxes[c]) < HIT) for c in true]
                if kind != POSSESSIVE or not all(map(len, others)):
                    continue
                swapped = [(True, False), (False, True), (True, True)][rng.integers(3)]
                false = np.where(swapped, [rng.choice(far) for far in others], true)
                for label, pair in ((1, true), (0, false)):
                    layout = pair_features(*edges[pair])
                    if not geometry:
                        layout = np.zeros_like(layout)
                    rows.append(np.append(example.vectors[pair], layout).astype(np.float16))
                    labels.append(label)
    return np.array(rows), np.array(labels, np.float32)


def fit_visual_pc(rows: torch.Tensor, labels: torch.Tensor) -> tuple[torch.Tensor, torch.Tensor]:
    """Fits an L2-penalised logistic regression, and returns its weights and bias.

    `rows` is overwritten.
    """
    mean = rows.mean(dim=0)
    rows -= mean
    # The appearance is scaled to unit length, so that the penalty suits any backbone.
    scale = torch.ones_like(mean)
    scale[:-PAIR_FEATURES] = (len(rows) ** 0.5 / rows[:, :-PAIR_FEATURES].norm()).clamp(max=1e6)
    weights = rows.new_zeros(len(mean) + 1, requires_grad=True)
    optimizer = torch.optim.LBFGS([weights], max_iter=100, line_search_fn="strong_wolfe")

    def loss() -> torch.Tensor:
        optimizer.zero_grad()
        logits = rows @ (weights[:-1] * scale) + weights[-1]
        value = binary_cross_entropy_with_logits(logits, labels)
        value = value + PENALTY / 2 * weights[:-1].square().sum()
        value.backward()
        return value.detach()

    optimizer.step(loss)
    learned = weights.detach()[:-1] * scale
    return learned, weights.detach()[-1] - learned @ mean
