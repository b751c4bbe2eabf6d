"""Cluster canonical correlation analysis (Rasiwasia et al. 2014)."""

from typing import Any

import numpy as np

from crossground.errors import InputError
from crossground.numerics.cca import centre, sample_spectrum
from crossground.retrieval.collection import Collection
from crossground.retrieval.matchers.cca import CCA
from crossground.retrieval.matchers.spectral_grid import POWER, SpectralGrid
from crossground.specs.parts import MatcherPart
from crossground.specs.settings import (
    NotNegative,
    Values,
    setting,
)


class C3A(CCA):
    """Maximises corr(x'a, y'b) over every image x and text y of the same class.

    It works from class sums, so the pairs are never listed. The arguments are those of `CCA`.
    """

    def _prepare(self, training: Collection) -> tuple[np.ndarray, np.ndarray, Any]:
        modalities = training.images, training.texts
        classes = np.intersect1d(modalities[0].labels, modalities[1].labels)
        if not len(classes):
            raise InputError("the images and the texts have no class in common")
        members = [(samples.labels[:, None] == classes).astype(float) for samples in modalities]
        pairs = members[0].sum(axis=0) @ members[1].sum(axis=0)
        means, spectra, sums = [], [], []
        for samples, own, other in zip(modalities, members, members[::-1], strict=True):
            weights = own @ other.sum(axis=0) / pairs  # the share of pairs each sample is in
            mean, rows = centre(samples.vectors.astype(np.float64), weights)
            means.append(mean)
            spectra.append(sample_spectrum(rows * np.sqrt(weights)[:, None]))
            sums.append(own.T @ rows @ spectra[-1].axes)
        return means[0], means[1], (*spectra, sums[0].T @ sums[1] / pairs)


class C3aGrid(SpectralGrid):
    power: Values[NotNegative] = setting(POWER, (0, 1, 2))


PART = MatcherPart(
    name="c3a",
    code="C3A",
    label="C3A",
    summary="CCA over all pairs of one class.",
    settings=C3aGrid,
    needs_classes=True,
    place=30,
)
