"""The stages of training: CCA, then bipartite matching, then structured matching."""

from collections.abc import Mapping, Sequence
from dataclasses import fields, replace
from typing import Any

import numpy as np
import torch

from crossground.localization.examples import Examples
from crossground.localization.inference import accuracies
from crossground.localization.models.base import (
    Localizer,
    create_localizer,
    set_weights,
    weights_of,
)
from crossground.localization.training.checkpoints import Checkpoint
from crossground.localization.training.loop import Schedule, train

NOT_THE_MODELS = {"kind", "ridge", "embedding", *(field.name for field in fields(Schedule))}


def new_localizer(
    settings: Mapping[str, Any],
    training: Examples,
    cca: Mapping[str, np.ndarray] | None,
    seed: int,
    device: str,
) -> Localizer:
    """A model that fits the features, starting from the CCA weights if there are any."""
    example = training.for_inference(training.ids[0])
    options = {key: value for key, value in settings.items() if key not in NOT_THE_MODELS}
    options |= {
        "phrases": example.sentences[0].vectors.shape[1],
        "regions": example.vectors.shape[1],
    }
    if cca:
        options["embedding"] = len(cca["phrase_map.weight"])
    torch.manual_seed(seed)
    model = create_localizer(settings["kind"], options, device)
    if cca:
        set_weights(model, weights_of(model) | dict(cca))
    return model


def train_structured(
    model: Localizer,
    training: Examples,
    validation: Examples,
    schedule: Schedule,
    lambdas: Sequence[float],
    seed: int,
    checkpoint: Checkpoint | None = None,
) -> dict[str, Any]:
    """Readies the pair scorers, then trains with relations. Lambda is chosen before and after."""
    schedule = replace(
        schedule, learning_rate=schedule.structured_learning_rate or schedule.learning_rate
    )
    measured = model.start_relations(training, validation, seed)
    _choose_lambda(model, validation, lambdas)
    curve = train(
        model, training, validation, schedule, schedule.structured_epochs, seed + 1, checkpoint
    )
    by_lambda = _choose_lambda(model, validation, lambdas)
    return {
        "curve": curve,
        "measured": measured | {"lambda": model.relation_weight},
        "lambdas": by_lambda,
    }


def _choose_lambda(model: Localizer, validation: Examples, lambdas: Sequence[float]) -> list[Any]:
    scores = accuracies(model, validation, lambdas)
    model.relation_weight = float(lambdas[int(np.argmax(scores))])
    print(f"Validation accuracy by lambda: {dict(zip(lambdas, scores, strict=True))}")
    return list(zip(lambdas, scores, strict=True))
