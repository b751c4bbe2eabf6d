"""WordNet path similarity between all the words of a vocabulary."""

import io
import warnings
from collections import defaultdict
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import nltk.data
import numpy as np
from nltk.corpus.reader.wordnet import WordNetCorpusReader

from crossground.data.files import Files

UNRELATED = 255
LEXICOGRAPHER_FILES = 45


class _Database(WordNetCorpusReader):
    """Reads a bare WordNet folder, such as Debian's, which lacks files that NLTK's copy has."""

    def open(self, file: str) -> Any:
        if file == "lexnames":
            return io.StringIO("".join(f"{n} file{n} 1\n" for n in range(LEXICOGRAPHER_FILES)))
        return super().open(file)

    def map_wn(self, version: str = "wordnet") -> None:
        """Only translations need the map between versions."""


def open_wordnet(folder: str | Path) -> WordNetCorpusReader:
    root = str(Files([folder]).find("data.noun").parent.resolve())
    nltk.data.path.append(root)  # NLTK reads only below the folders on its path
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "The multilingual functions")
        return _Database(root, None)


def word_similarities(wordnet: WordNetCorpusReader, vocabulary: Sequence[str]) -> np.ndarray:
    """The best 1 / (1 + path length) over two words' senses; 0 with no path, 1 for the same word.

    A path goes through a shared ancestor, so all pairs below one ancestor are updated at once.
    """
    below: dict[Any, dict[int, int]] = defaultdict(dict)
    for place, word in enumerate(vocabulary):
        for sense in wordnet.synsets(word):
            for ancestor, steps in sense.hypernym_distances():
                below[ancestor][place] = min(steps, below[ancestor].get(place, steps))
    lengths = np.full((len(vocabulary),) * 2, UNRELATED, np.uint8)
    for descendants in below.values():
        cells = np.ix_(list(descendants), list(descendants))
        up = np.array(list(descendants.values()), np.uint8)
        lengths[cells] = np.minimum(lengths[cells], up[:, None] + up)
    np.fill_diagonal(lengths, 0)
    return np.append(1 / np.arange(1, UNRELATED + 1), 0).astype(np.float32)[lengths]
