"""Topic proportions from latent Dirichlet allocation."""

from collections import Counter
from collections.abc import Sequence
from typing import Any

import numpy as np

from crossground.data.words import words
from crossground.encoders.protocols import State
from crossground.errors import InputError
from crossground.specs.part_settings import EncoderSettings
from crossground.specs.parts import EncoderPart
from crossground.specs.settings import Count, Positive, setting

MAX_STEPS, TOLERANCE = 200, 1e-5


class LdaSettings(EncoderSettings):
    topics: Count = setting("The width of a text's vector", 10, ge=2)
    passes: Count = setting("The number of passes over the training texts", 20)
    prior: Positive = setting(
        "The Dirichlet prior at inference. It keeps a short caption from collapsing onto one topic",
        1.0,
    )


class LdaTexts:
    """Encodes texts as topic proportions. gensim fits the topics, and the inference is ours.

    gensim starts each document's inference from the model's random state, so its vectors depend
    on what was inferred before. Starting from the uniform distribution removes that.
    """

    def __init__(self, settings: LdaSettings) -> None:
        self.settings = settings

    def fit(self, documents: Sequence[str], seed: int) -> State:
        from gensim.corpora import Dictionary
        from gensim.models import LdaModel
        from gensim.parsing.preprocessing import STOPWORDS

        tokens = sorted(
            [word for word in sorted(words(document)) if word not in STOPWORDS and len(word) > 1]
            for document in documents
        )
        dictionary = Dictionary(tokens)
        dictionary.filter_extremes(no_below=2, no_above=1.0)
        if not dictionary:
            raise InputError("LDA found no word that two training texts share")
        corpus = [dictionary.doc2bow(document) for document in tokens]
        model = LdaModel(
            corpus,
            self.settings.topics,
            dictionary,
            passes=self.settings.passes,
            chunksize=len(corpus),
            update_every=0,
            eval_every=None,
            random_state=seed,
            dtype=np.float64,
        )
        arrays = {"word_weights": model.expElogbeta}
        notes = {"vocabulary": [dictionary[index] for index in range(len(dictionary))]}
        self.restore(arrays, notes)
        return arrays, notes

    def restore(self, arrays: dict[str, np.ndarray], notes: dict[str, Any]) -> None:
        self.word_weights = arrays["word_weights"]
        self.index = {word: index for index, word in enumerate(notes["vocabulary"])}

    def encode(self, texts: Sequence[str]) -> np.ndarray:
        return np.array([self._infer(text) for text in texts], np.float32)

    def knows(self, text: str) -> bool:
        return any(word in self.index for word in words(text))

    def _infer(self, text: str) -> np.ndarray:
        """Runs the variational E-step of Hoffman et al. 2010."""
        from scipy.special import digamma

        bag = Counter(sorted(self.index[word] for word in words(text) if word in self.index))
        weights = self.word_weights[:, list(bag)]
        counts = np.array(list(bag.values()))
        gamma = np.ones(len(weights))
        for _ in range(MAX_STEPS):
            share = np.exp(digamma(gamma) - digamma(gamma.sum()))
            before = gamma
            gamma = self.settings.prior + share * (weights @ (counts / (share @ weights)))
            if np.abs(gamma - before).mean() < TOLERANCE:
                break
        return gamma / gamma.sum()


PART = EncoderPart(
    role="texts",
    name="lda",
    code="LdaTexts",
    label="LDA",
    summary="Topic proportions from latent Dirichlet allocation.",
    settings=LdaSettings,
    fitted_per_split=True,
    place=1,
)
