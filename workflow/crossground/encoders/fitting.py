"""Fits an encoder, and makes sure that the state which it returns is all that it learned."""

import json
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from crossground.encoders.protocols import State
from crossground.specs.parts import EncoderPart
from crossground.store.round_trip import require_same_answers

PROBED_TEXTS = 8
REMEDY = "Its `fit` must return all that it learns, and its `restore` must put that back."


def fit_restorable(create: Callable[[], Any], part: EncoderPart, arguments: Sequence[Any]) -> State:
    """Fits an encoder and returns its state, once a restored copy gives the same vectors.

    `arguments` are those of the encoder's `fit`, which start with the training texts.
    """
    fitted = create()
    state: State = fitted.fit(*arguments)
    texts = list(arguments[0][:PROBED_TEXTS])

    def vectors(encoder: Any) -> list[np.ndarray]:
        # The fitted one is restored too, since only then must it be able to encode.
        encoder.restore(dict(state[0]), json.loads(json.dumps(state[1])))
        if part.role == "phrases":
            return [encoder.encode(texts, [[(0, len(text))] for text in texts])]
        return [encoder.encode(texts)]

    if any(state) or not part.network:  # a frozen network is not worth loading twice more
        require_same_answers(
            f"The encoder '{part.name}'", lambda: vectors(fitted), lambda: vectors(create()), REMEDY
        )
    return state
