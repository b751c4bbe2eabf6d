"""Tells whether two miniatures show one picture, of which either may be trimmed."""

from pathlib import Path

import numpy as np
from PIL import Image

from crossground.data.pictures.images import load_image

SIDE = 32
FREQUENCIES = 6  # the outline's, along each side
MOST_TRIM = 0.15  # of the picture, at any one edge
ROUGH_STEPS, FINE_STEPS = (2.0, 2.0), (1.4, 1.0, 0.7, 0.7)  # the blur at each, in pixels
FINE, COARSE = 0.7, 2.0  # detail is what the first blur keeps and the second loses
# Shares of the detail that may differ. A trim moves the pixels' grid, which costs some.
DETAIL_LOST, TRIMMED_DETAIL_LOST, BLANK_DETAIL_LOST = 0.12, 0.22, 0.04
ROUGH_SHADE_LOST, SHADE_LOST = 0.25, 0.15  # shares of the contrast
MOST_TINT = 18  # in levels of 255, anywhere: a product in another colour is another picture
LEAST_DETAIL = 0.5  # in levels of 255; under it, what differs may be all that there is
PLAIN_SHARE, BLANK_SHARE = 0.4, 0.8  # has no detail: on a plain backdrop, or if nearly blank
SIMPLE_SHARE = 0.87  # of a simple shape's detail is in its first two singular vectors
SLACK = 0.012  # the error of an estimated trim
PLACES = (np.arange(SIDE, dtype=np.float32) + 0.5) / SIDE
GREY = np.array([0.299, 0.587, 0.114], np.float32)


def miniature(path: str | Path) -> np.ndarray:
    """Returns the upright picture, stretched to (3, SIDE, SIDE) bytes."""
    image = load_image(path, least_side=4 * SIDE).resize((SIDE, SIDE), Image.Resampling.BICUBIC)
    return np.asarray(image).transpose(2, 0, 1)


def in_standard_pose(miniatures: np.ndarray) -> np.ndarray:
    """Turns and mirrors each one so that it darkens downwards most, and then to the right."""
    grey, slope = _grey(miniatures.astype(np.float32))[:, 0], np.cos(np.pi * PLACES)
    down, across = grey.sum(axis=2) @ slope, grey.sum(axis=1) @ slope
    posed = miniatures.copy()
    posed[down < 0] = posed[down < 0, :, ::-1]
    posed[across < 0] = posed[across < 0, :, :, ::-1]
    sideways = np.abs(across) > np.abs(down)
    posed[sideways] = posed[sideways].swapaxes(2, 3)
    return posed


def outlines(miniatures: np.ndarray) -> np.ndarray:
    """Returns unit vectors of the low frequencies, which a light trim changes little."""
    from scipy.fft import dctn

    low = dctn(miniatures.astype(np.float32), axes=(2, 3), norm="ortho")
    low = low[:, :, :FREQUENCIES, :FREQUENCIES]
    low[:, :, 0, 0] = 0
    # The very lowest would drown the others, and say least of which picture it is.
    low *= np.sqrt(np.hypot(*np.indices((FREQUENCIES, FREQUENCIES))))
    vectors = low.reshape(len(low), -1)
    return np.asarray(vectors / np.maximum(np.linalg.norm(vectors, axis=1, keepdims=True), 1e-6))


def are_copies(first: np.ndarray, second: np.ndarray) -> np.ndarray:
    """Tells, for two stacks of miniatures, whether each pair agrees once it is lined up."""
    first, second = first.astype(np.float32), second.astype(np.float32)
    greys = _grey(first), _grey(second)
    # Most pairs are plainly different after a rough fit, and are spared the rest.
    trims = _trims(*greys, np.zeros((len(first), 2, 2), np.float32), ROUGH_STEPS)
    one, other = _window(greys[0], trims, COARSE), _window(greys[1], -trims, COARSE)
    alike = _size(one - other) <= ROUGH_SHADE_LOST * _contrast(one) + 2
    if alike.any():
        trims = _trims(greys[0][alike], greys[1][alike], trims[alike], FINE_STEPS)
        alike[alike] = _agree(first[alike], second[alike], trims)
    return np.asarray(alike)


def _agree(first: np.ndarray, second: np.ndarray, trims: np.ndarray) -> np.ndarray:
    details = _detail(_blurred(_grey(first), FINE))
    flat = (np.abs(details) < 0.1 * _size(details)[:, None, None, None]).mean(axis=(1, 2, 3))
    plain, blank = flat >= PLAIN_SHARE, flat >= BLANK_SHARE
    # Some trim turns any box or dot on a plain backdrop into any other.
    trims[np.flatnonzero(plain)[_are_simple(details[plain])]] = 0
    # A thing that has moved on a plain backdrop looks like one trimmed on opposite sides.
    nested = (trims.min(axis=(1, 2)) > -SLACK) | (trims.max(axis=(1, 2)) < SLACK)
    trimmed = np.abs(trims).max(axis=(1, 2)) > SLACK / 2
    allowed = np.select([blank, trimmed], [BLANK_DETAIL_LOST, TRIMMED_DETAIL_LOST], DETAIL_LOST)
    one, other = _window(first, trims, FINE), _window(second, -trims, FINE)
    detail, difference = _size(_detail(_grey(one))), one - other
    tint = np.abs(_blurred(difference - _grey(difference), 1.5)).max(axis=(1, 2, 3))
    return np.asarray(
        (nested | ~plain)
        & (detail >= LEAST_DETAIL)
        & (_size(_detail(_grey(difference))) <= allowed * detail)
        & (_size(difference) <= SHADE_LOST * _contrast(one) + 2)
        & (tint <= MOST_TINT)
    )


def _are_simple(details: np.ndarray) -> np.ndarray:
    energies = np.linalg.svd(details[:, 0], compute_uv=False) ** 2
    return np.asarray(energies[:, :2].sum(axis=1) >= SIMPLE_SHARE * energies.sum(axis=1))


def _trims(
    first: np.ndarray, second: np.ndarray, trims: np.ndarray, blurs: tuple[float, ...]
) -> np.ndarray:
    """Estimates what to cut from each edge so that the two line up, by Gauss-Newton from `trims`.

    The shape is (pairs, down or across, start or end). A negative trim is cut from the second.
    """
    for blur in blurs:
        one, other = _window(first, trims, blur)[:, 0], _window(second, -trims, blur)[:, 0]
        down, across = np.gradient((one + other) * (SIDE / 2), axis=(1, 2))
        rows = PLACES[:, None]
        slopes = np.stack(
            [down * (1 - rows), -down * rows, across * (1 - PLACES), -across * PLACES], axis=1
        ).reshape(len(first), 4, -1)
        curvature = slopes @ slopes.transpose(0, 2, 1)
        damping = 1e-3 * np.trace(curvature, axis1=1, axis2=2)[:, None, None] + 1
        step = np.linalg.solve(
            curvature + damping * np.eye(4, dtype=np.float32),
            slopes @ (other - one).reshape(len(first), -1, 1),
        )
        trims = np.clip(trims + step.reshape(-1, 2, 2), -MOST_TRIM, MOST_TRIM)
    return trims


def _window(pictures: np.ndarray, trims: np.ndarray, blur: float) -> np.ndarray:
    """Returns what the positive trims leave of each picture, blurred and stretched to full size."""
    start, end = np.maximum(trims, 0).transpose(2, 0, 1)[..., None]
    kept = (1 - start - end)[..., None]
    distances = (start[..., None] + kept * PLACES[:, None] - PLACES) * (SIDE / blur / kept)
    # The floor keeps the weights out of the range of tiny floats, which are slow.
    weights = np.exp(np.maximum(-0.5 * distances**2, -20))
    weights /= weights.sum(axis=-1, keepdims=True)
    return np.asarray(weights[:, :1] @ pictures @ weights[:, 1:].transpose(0, 1, 3, 2))


def _blurred(pictures: np.ndarray, blur: float) -> np.ndarray:
    return _window(pictures, np.zeros((1, 2, 2), np.float32), blur)


def _detail(pictures: np.ndarray) -> np.ndarray:
    return np.asarray(pictures - _blurred(pictures, COARSE))


def _grey(pictures: np.ndarray) -> np.ndarray:
    return np.asarray(np.einsum("c,nchw->nhw", GREY, pictures)[:, None])


def _contrast(pictures: np.ndarray) -> np.ndarray:
    return _size(pictures - pictures.mean(axis=(2, 3), keepdims=True))


def _size(values: np.ndarray) -> np.ndarray:
    return np.asarray(np.sqrt(np.mean(values**2, axis=(1, 2, 3))))
