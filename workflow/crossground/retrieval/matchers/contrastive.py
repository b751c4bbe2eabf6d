"""A small bilinear correction to a pretrained similarity, learned from pairs."""

from typing import NamedTuple

import numpy as np

from crossground.numerics.cca import sample_spectrum

AXES, SCALE, STEPS = 128, 60.0, 20
BLOCK_IMAGES = 1000  # a pair's rivals are those of its block, so the cost grows in line


class Block(NamedTuple):
    """Some images and all their texts. `owners` has each text's image."""

    cosines: np.ndarray
    texts: np.ndarray
    images: np.ndarray
    owners: np.ndarray


def principal_map(vectors: np.ndarray) -> np.ndarray:
    """An affine map onto the main axes of variation, with its intercept as the last row."""
    mean = vectors.mean(axis=0, dtype=float)
    axes = sample_spectrum(vectors - mean).axes[:, -AXES:]
    return np.vstack([axes, -mean @ axes]).astype(np.float32)


def apply_map(vectors: np.ndarray, affine: np.ndarray) -> np.ndarray:
    return vectors @ affine[:-1] + affine[-1]


def contrastive_loss(weights: np.ndarray, block: Block) -> tuple[float, np.ndarray]:
    """Minus the log chance of each pair's image among the images, and of its text among the other
    images' texts; and the gradient. A pair's logit is SCALE * (cosine + text' W image)."""
    rows, owners, count = np.arange(len(block.owners)), block.owners, len(block.images)
    logits = SCALE * (block.cosines + block.texts @ weights @ block.images.T)
    odds = np.exp(np.maximum(logits - logits.max(), -60))
    pair_odds = odds[rows, owners]
    odds[rows, owners] = 0
    among_images, among_texts = odds.sum(axis=1) + pair_odds, odds.sum(axis=0)[owners] + pair_odds
    loss = (np.log(among_images / pair_odds) + np.log(among_texts / pair_odds)).sum(dtype=float)
    odds *= 1 / among_images[:, None] + np.bincount(owners, 1 / among_texts, count).astype(
        odds.dtype
    )
    odds[rows, owners] = pair_odds / among_images + pair_odds / among_texts - 2
    return float(loss), SCALE * block.texts.T @ (odds @ block.images)


def fit_residual(
    texts: np.ndarray,
    images: np.ndarray,
    owners: np.ndarray,
    maps: list[np.ndarray],
    penalty: float,
) -> np.ndarray:
    """W between the two `maps`' axes, minimising the loss plus penalty * |W|^2 / 2.

    The vectors are of unit length, and text i describes image `owners[i]`.
    """
    from scipy.optimize import minimize

    count, blocks = -(-len(images) // BLOCK_IMAGES), []
    for number in range(count):
        block_images, chosen = images[number::count], owners % count == number
        mapped = apply_map(texts[chosen], maps[0]), apply_map(block_images, maps[1])
        blocks.append(Block(texts[chosen] @ block_images.T, *mapped, owners[chosen] // count))
    shape = maps[0].shape[1], maps[1].shape[1]

    def objective(flat: np.ndarray) -> tuple[float, np.ndarray]:
        weights = flat.reshape(shape).astype(texts.dtype)
        losses, gradients = zip(
            *(contrastive_loss(weights, block) for block in blocks), strict=True
        )
        return sum(losses) + penalty * flat @ flat / 2, np.ravel(sum(gradients)) + penalty * flat

    if not all(shape):
        return np.zeros(shape, np.float32)
    found = minimize(
        objective, np.zeros(shape).ravel(), jac=True, method="L-BFGS-B", options={"maxiter": STEPS}
    )
    return found.x.reshape(shape).astype(np.float32)
