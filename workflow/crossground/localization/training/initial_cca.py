"""CCA between phrases and their true regions, from sums streamed over the training split."""

from collections.abc import Iterator

import numpy as np
import torch

from crossground.localization.examples import Examples
from crossground.numerics.cca import covariance_spectrum, solve_cca
from crossground.runtime.devices import choose_device, prefetch, to_device
from crossground.runtime.progress import progress

BLOCK_IMAGES = 128
HALF_PRECISION_NOISE = 1e-7  # of the largest variance


def fit_initial_cca(
    training: Examples, embedding: int, ridge: float, device: str
) -> dict[str, np.ndarray]:
    """Fits the linear model's weights: the canonical directions, scaled by their correlations."""
    where = choose_device(device)
    example = training.for_training(training.boxed_ids[0])
    split = example.sentences[0].vectors.shape[1]
    size = split + example.vectors.shape[1]
    products = np.zeros((size, size))
    sums = np.zeros(size)
    count = 0
    origin = np.zeros(size)
    for block in _blocks(training, where):
        # Shifting to about the mean keeps single precision enough within a block.
        origin = origin if count else block.mean(axis=0)
        rows = to_device((block - origin).astype(np.float32), where)
        products += (rows.T @ rows).cpu().numpy()
        sums += rows.sum(dim=0).cpu().numpy()
        count += len(rows)
    shift = sums / count
    products /= count
    products -= np.outer(shift, shift)
    phrases, regions = (
        covariance_spectrum(products[part, part], HALF_PRECISION_NOISE)
        for part in (slice(split), slice(split, None))
    )
    cross = phrases.axes.T @ products[:split, split:] @ regions.axes
    first, second, correlations = solve_cca(phrases, regions, cross, ridge)
    weights = {}
    means = np.split(origin + shift, [split])
    for name, directions, mean in zip(("phrase", "region"), (first, second), means, strict=True):
        weights[f"{name}_map.weight"] = (directions * correlations)[:, :embedding].T
        weights[f"{name}_mean"] = mean
    return {name: array.astype(np.float32) for name, array in weights.items()}


def _blocks(training: Examples, device: torch.device) -> Iterator[np.ndarray]:
    def load(start: int) -> np.ndarray:
        return np.vstack(
            [
                np.hstack([sentence.vectors, example.vectors[example.truth_columns(sentence)]])
                for example in map(training.for_training, ids[start : start + BLOCK_IMAGES])
                for sentence in example.sentences
            ]
        )

    ids = training.boxed_ids
    starts = range(0, len(ids), BLOCK_IMAGES)
    yield from progress(prefetch(load, starts, device), "Covariances", len(starts))
