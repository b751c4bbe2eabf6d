"""Gives each column of a modality mean 0 and variance 1, as judged on training samples."""

from collections.abc import Iterable, Mapping
from dataclasses import replace

import numpy as np

from crossground.retrieval.collection import MODALITIES, Collection

# The modalities to standardise. The first wins a tie.
CHOICES: tuple[tuple[str, ...], ...] = ((), ("images",), ("texts",), MODALITIES)


def fit_scales(training: Collection, modalities: Iterable[str]) -> dict[str, np.ndarray]:
    """For each modality, its columns' means over their deviations, which are 1 if constant."""
    from sklearn.preprocessing import StandardScaler

    scalers = {name: StandardScaler().fit(training.samples(name).vectors) for name in modalities}
    return {name: np.array([scaler.mean_, scaler.scale_]) for name, scaler in scalers.items()}


def standardised(vectors: np.ndarray, scales: np.ndarray) -> np.ndarray:
    """The vectors with their columns standardised, in the precision that they have."""
    means, deviations = scales.astype(np.result_type(vectors, np.float32))
    rows = vectors - means
    rows /= deviations
    return rows


def standardised_collection(samples: Collection, scales: Mapping[str, np.ndarray]) -> Collection:
    changed = {}
    for field, modality in (("images", "images"), ("texts", "texts"), ("captions", "texts")):
        rows = getattr(samples, field)
        if modality in scales and len(rows):
            changed[field] = replace(rows, vectors=standardised(rows.vectors, scales[modality]))
    return replace(samples, **changed)


def weights_before_scaling(weights: np.ndarray, scales: np.ndarray) -> np.ndarray:
    """An affine map of standardised rows, its intercept last, as a map of the rows themselves."""
    means, deviations = scales
    slopes = weights[:-1] / deviations[:, None]
    return np.vstack([slopes, weights[-1] - means @ slopes])
