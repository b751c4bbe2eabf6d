"""The stages of training: CCA, then bipartite matching, then structured matching."""

from collections.abc import Mapping, Sequence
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
from crossground.localization.training.loop import train
from crossground.specs.part_settings import TrainingSettings


def new_localizer(
    settings: TrainingSettings,
    training: Examples,
    cca: Mapping[str, np.ndarray] | None,
    seed: int,
    device: str,
) -> Localizer:
    """A model that fits the features, starting from the CCA weights if there are any."""
    example = training.for_inference(training.ids[0])
    widths = example.sentences[0].vectors.shape[1], example.vectors.shape[1]
    if cca:  # its rank may be lower than was asked for
        settings = settings.model_copy(update={"embedding": len(cca["phrase_map.weight"])})
    torch.manual_seed(seed)
    model = create_localizer(settings, *widths, device)
    if cca:
        set_weights(model, weights_of(model) | dict(cca))
    return model


def train_structured(
    model: Localizer,
    training: Examples,
    validation: Examples,
    settings: TrainingSettings,
    lambdas: Sequence[float],
    seed: int,
    checkpoint: Checkpoint | None = None,
) -> dict[str, Any]:
    """Readies the pair scorers, then trains with relations. Lambda is chosen before and after."""
    rate = settings.structured_learning_rate or settings.learning_rate
    settings = settings.model_copy(update={"learning_rate": rate})
    measured = model.start_relations(training, validation, seed)
    _choose_lambda(model, validation, lambdas)
    curve = train(
        model, training, validation, settings, settings.structured_epochs, seed + 1, checkpoint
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
