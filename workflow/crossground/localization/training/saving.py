"""Saves a trained localizer, and makes sure that its file holds all that it learned."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
import torch

from crossground.localization.examples import Examples
from crossground.localization.models.base import Localizer, load_localizer, save_localizer
from crossground.store.round_trip import require_same_answers

PROBED_PICTURES = 4
REMEDY = "Only its `state_dict` is saved: keep what it learns in parameters, buffers or submodules."


def save_trained(path: str | Path, model: Localizer, validation: Examples, **notes: Any) -> None:
    save_localizer(path, model, **notes)
    examples = [validation.for_inference(key) for key in validation.ids[:PROBED_PICTURES]]

    def scores(localizer: Localizer) -> Iterator[np.ndarray]:
        for example in examples:
            with torch.inference_mode():
                sentences = localizer.eval().score(example, bool(model.relation_weight))
            for problem, boxes in sentences:
                yield from (problem.weights, boxes, *(term.bonus for term in problem.terms))

    require_same_answers(
        f"The localizer '{model.settings.kind}'",
        lambda: scores(model),
        lambda: scores(load_localizer(path, model.device.type)),
        REMEDY,
    )
