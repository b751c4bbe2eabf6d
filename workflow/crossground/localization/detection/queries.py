"""The detector's query for a name."""

from collections.abc import Sequence

import numpy as np

from crossground.encoders.recipe import Recipe
from crossground.encoders.stored import Phrase, phrase_places
from crossground.localization.detection.instances import prompts
from crossground.store.namespace import read_entries


def name_queries(phrases: Recipe, names: Sequence[str], width: int) -> np.ndarray:
    """Names x `width`, which is that of the regions' vectors. Their dot products are logits."""
    texts = [Phrase(text, 0, len(text)) for name in names for text in prompts(name)]
    rows = np.vstack([own["vectors"] for own in read_entries(phrase_places(phrases, texts))])
    return rows[:, :width].astype(np.float32).reshape(len(names), -1, width).mean(axis=1)
