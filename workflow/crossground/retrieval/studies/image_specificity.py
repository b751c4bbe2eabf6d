"""Image specificity (Jas and Parikh 2015), and its use in text-to-image retrieval."""

from collections.abc import Callable, Sequence

import numpy as np
import pandas as pd
import pyarrow as pa
from scipy import sparse
from sklearn.feature_extraction.text import TfidfVectorizer

from crossground.data.splitting.sample_splits import ids_in
from crossground.data.words import words
from crossground.retrieval.collection import Samples
from crossground.retrieval.evaluation.queries import judge
from crossground.retrieval.rerankers.cross_specificity import fit_regressions
from crossground.runtime.progress import progress
from crossground.specs.parts import BASELINE

SCORES = pa.schema(
    {"dataset": pa.string(), "id": pa.string(), "label": pa.string(), "specificity": pa.float64()}
)


def tokens(text: str) -> list[str]:
    return [word for word in words(text) if len(word) >= 3 and word.isalpha()]


class SentenceSimilarity:
    """The TF-IDF-weighted mean, over both sentences, of each word's best match in the other."""

    def __init__(
        self, sentences: Sequence[str], similarities: Callable[[list[str]], np.ndarray]
    ) -> None:
        self.tokens = [tokens(sentence) for sentence in sentences]
        self.vocabulary = sorted({word for words in self.tokens for word in words})
        self.between_words = similarities(self.vocabulary)

    def weigh(self, documents: Sequence[str]) -> None:
        """Sets the word weights from `documents`; a word in none of them counts as the rarest."""
        vectorizer = TfidfVectorizer(analyzer=tokens, vocabulary=self.vocabulary, norm=None)
        weights = vectorizer.fit(documents).transform(" ".join(words) for words in self.tokens)
        self.weights = sparse.csr_array(weights, dtype=np.float32)

    def between(self, first: np.ndarray, second: np.ndarray) -> np.ndarray:
        """The similarity of every sentence numbered in `first` to every one in `second`."""
        left, right = self.weights[first], self.weights[second]
        total = left.sum(axis=1)[:, None] + right.sum(axis=1)
        return (self._matched(left, right) + self._matched(right, left).T) / np.maximum(total, 1e-9)

    def _matched(self, these: sparse.csr_array, others: sparse.csr_array) -> np.ndarray:
        used = np.unique(these.indices)
        best = np.zeros((others.shape[0], len(used)), np.float32)
        if (filled := np.diff(others.indptr) > 0).any():
            pairs = self.between_words[np.ix_(others.indices, used)]
            best[filled] = np.maximum.reduceat(pairs, others.indptr[:-1][filled])
        return these[:, used] @ best.T


def image_specificity(texts: pd.DataFrame, similarity: SentenceSimilarity) -> pd.DataFrame:
    """Each image's mean similarity over the pairs of its captions."""
    similarity.weigh(list(texts.groupby("image_id")["text"].agg(" ".join)))
    rows = [
        (
            key,
            texts["label"].iloc[captions[0]],
            _pairs(similarity.between(captions, captions)).mean(),
        )
        for key, captions in progress(texts.groupby("image_id").indices.items(), "Specificity")
    ]
    return pd.DataFrame(rows, columns=["id", "label", "specificity"])


def rank_by_captions(
    texts: pd.DataFrame, split: pd.DataFrame, similarity: SentenceSimilarity, seed: int
) -> pd.DataFrame:
    """The primary caption is the query and the first stands for the image, with and without the
    image's own regression. Queries are in neither the regressions nor the word weights."""
    tested = texts["image_id"].isin(ids_in(split, "images", "test")).to_numpy()
    primary = texts["primary"].to_numpy()
    similarity.weigh(list(texts[~primary].groupby("image_id")["text"].agg(" ".join)))
    asked, known = np.flatnonzero(tested & primary), np.flatnonzero(tested & ~primary)
    owners, rng = texts["image_id"].to_numpy()[known], np.random.default_rng(seed)
    references, coefficients = [], []
    for key in progress(np.unique(owners), "Regressions"):
        captions = known[owners == key]
        positives = _pairs(similarity.between(captions, captions))
        strangers = rng.choice(known[owners != key], len(captions))
        negatives = _pairs(similarity.between(captions, strangers))
        coefficients.append(fit_regressions(positives[None], negatives[None], c=1.0)[0])
        references.append(captions[0])
    intercepts, slopes = np.transpose(coefficients)
    baseline = similarity.between(asked, np.array(references)).astype(float)
    queries, items = _samples(texts.iloc[asked], "id"), _samples(texts.iloc[references], "image_id")
    partners = queries.groups[:, None] == items.groups
    rankings = {BASELINE: baseline, "image_specificity": intercepts + slopes * baseline}
    frames = [
        judge(s, queries, items, partners).assign(reranker=name) for name, s in rankings.items()
    ]
    return pd.concat(frames).assign(
        features="captions",
        matcher="wordnet",
        uses_gallery_labels=False,
        direction="t2i",
        seed=seed,
    )


def _pairs(square: np.ndarray) -> np.ndarray:
    return square[np.triu_indices(len(square), 1)]


def _samples(texts: pd.DataFrame, id_column: str) -> Samples:
    columns = (np.array(texts[name].tolist()) for name in ("label", "image_id", id_column))
    return Samples(np.empty((len(texts), 0)), *columns)
