"""word2vec vectors, read from a file or trained on captions."""

from collections.abc import Sequence

import numpy as np

from crossground.data.words import words
from crossground.errors import InputError

EPOCHS = 10


def train_word_vectors(
    sentences: Sequence[str], dimensions: int, seed: int
) -> dict[str, np.ndarray]:
    from gensim.models import Word2Vec

    model = Word2Vec(vector_size=dimensions, min_count=2, seed=seed, workers=1)  # one: repeatable
    tokens = [words(sentence) for sentence in sentences]
    model.build_vocab(tokens)
    if not len(model.wv):
        raise InputError("no word occurs twice in the training captions; set phrases.vectors")
    model.train(tokens, total_examples=len(tokens), epochs=EPOCHS)
    return dict(zip(model.wv.index_to_key, model.wv.vectors, strict=True))


def read_word_vectors(path: str, wanted: set[str], commonest: int) -> dict[str, np.ndarray]:
    """Reads the `wanted` words and the file's first `commonest`, in lower case. `.bin` is binary.

    A word that the file has only capitalised takes that vector, as "frisbee" or "eiffel" may. A
    function word does not: GoogleNews leaves out "a" and "and" on purpose, and "A" is no article.
    """
    from gensim.models import KeyedVectors
    from gensim.parsing.preprocessing import STOPWORDS

    try:
        stored = KeyedVectors.load_word2vec_format(
            path, binary=".bin" in path.rpartition("/")[2], unicode_errors="replace"
        )
    except (ValueError, EOFError, OSError) as error:
        raise InputError(f"{path}: not in word2vec's text or binary format ({error})") from None
    vectors: dict[str, np.ndarray] = {}
    for place, key in enumerate(stored.index_to_key):
        word = key.lower()
        usable = (word in wanted or place < commonest) and words(word) == [word]
        if usable and (key == word or (word not in vectors and word not in STOPWORDS)):
            vectors[word] = stored.vectors[place].copy()  # a view would keep the whole file
    return vectors
