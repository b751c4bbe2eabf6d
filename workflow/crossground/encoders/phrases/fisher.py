"""Phrases as HGLMM Fisher vectors of their words' vectors, reduced by PCA."""

import warnings
from collections import Counter
from collections.abc import Sequence
from typing import Annotated, Any

import numpy as np

from crossground.data.words import words
from crossground.encoders.hglmm import Hglmm, fit_hglmm
from crossground.encoders.protocols import Spans, State
from crossground.encoders.word_vectors import read_word_vectors, train_word_vectors
from crossground.errors import InputError
from crossground.specs.part_settings import EncoderSettings
from crossground.specs.parts import Cost, EncoderPart
from crossground.specs.settings import Count, Needs, Text, setting
from crossground.store.arrays import prefixed, under

PCA_PHRASES = 20_000  # the commonest ones


class FisherSettings(EncoderSettings):
    vectors: Annotated[Text | None, Needs("file", only_to_fit=True)] = setting(
        "A word2vec file, read as binary if its name has `.bin`. Without it, word vectors are "
        "trained on the captions",
        None,
    )
    vocabulary: Count = setting(
        "How many of the file's first words to keep, besides the captions'", 100_000
    )
    word_dimensions: Count = setting("The width of trained word vectors", 300)
    components: Count = setting("The number of components in the mixture", 30)
    dimensions: Count = setting("The width after PCA", 6000)


class FisherPhrases:
    def __init__(self, settings: FisherSettings) -> None:
        self.settings = settings

    def fit(self, sentences: Sequence[str], phrases: Sequence[str], seed: int) -> State:
        from sklearn.decomposition import PCA, FastICA
        from sklearn.exceptions import ConvergenceWarning
        from sklearn.preprocessing import normalize

        settings = self.settings
        seen = {word for sentence in sentences for word in words(sentence)}
        if settings.vectors:
            table = read_word_vectors(settings.vectors, seen, settings.vocabulary)
        else:
            table = train_word_vectors(sentences, settings.word_dimensions, seed)
        fitted_on = [word in seen for word in table]
        if sum(fitted_on) <= settings.components:
            raise InputError(
                f"only {sum(fitted_on)} words of the training captions have a vector, too few "
                f"for {settings.components} components; lower phrases.components"
            )
        unit = normalize(np.array(list(table.values()), np.float64))
        ica = FastICA(
            min(unit.shape[1], sum(fitted_on) - 1), whiten_solver="eigh", random_state=seed
        )
        with warnings.catch_warnings():
            # Near-Gaussian directions never settle, and any rotation of them serves.
            warnings.simplefilter("ignore", ConvergenceWarning)
            points = 10 * normalize(ica.fit(unit[fitted_on]).transform(unit))
        mixture = fit_hglmm(points[fitted_on], settings.components, seed)
        arrays = {"points": points.astype(np.float32), **prefixed("mixture", vars(mixture))}
        notes = {"vocabulary": list(table)}
        self.restore(arrays, notes)
        common = Counter(" ".join(words(phrase)) for phrase in phrases).most_common(PCA_PHRASES)
        sample = self.fisher_vectors([phrase for phrase, _ in common])
        pca = PCA(min(settings.dimensions, *sample.shape), copy=False, random_state=seed).fit(
            sample
        )
        self.arrays |= {"pca_mean": pca.mean_, "pca_axes": pca.components_}
        return self.arrays, notes

    def restore(self, arrays: dict[str, np.ndarray], notes: dict[str, Any]) -> None:
        self.arrays = arrays
        self.mixture = Hglmm(**under("mixture", arrays))
        self.index = {word: place for place, word in enumerate(notes["vocabulary"])}

    def encode(self, sentences: Sequence[str], spans: Sequence[Spans]) -> np.ndarray:
        texts = [
            text[a:b] for text, marked in zip(sentences, spans, strict=True) for a, b in marked
        ]
        return (self.fisher_vectors(texts) - self.arrays["pca_mean"]) @ self.arrays["pca_axes"].T

    def fisher_vectors(self, texts: Sequence[str]) -> np.ndarray:
        """Returns power- and L2-normalised Fisher vectors, and zeros for a text of unknown
        words."""
        from sklearn.preprocessing import normalize

        known = [[self.index[w] for w in words(text) if w in self.index] for text in texts]
        used = np.unique([place for places in known for place in places]).astype(int)
        points = self.arrays["points"][used].astype(np.float64)
        shares = self.mixture.responsibilities(points)
        result = np.empty((len(texts), 2 * self.mixture.location.size), np.float32)
        for row, places in enumerate(known):
            rows = np.searchsorted(used, places)
            gradient = self.mixture.fisher_vector(points[rows], shares[rows])
            result[row] = np.sign(gradient) * np.sqrt(np.abs(gradient))
        return normalize(result, copy=False)


PART = EncoderPart(
    role="phrases",
    name="fisher",
    code="FisherPhrases",
    label="Fisher vectors",
    summary="The Fisher vector of a phrase's word vectors, reduced by PCA.",
    settings=FisherSettings,
    cost=Cost(0.01, 0.03),
    place=1,
)
