"""The training loop that both stages and all models share."""

from collections.abc import Sequence
from copy import deepcopy
from typing import Any

import numpy as np
import torch

from crossground.errors import InputError
from crossground.localization.examples import Examples
from crossground.localization.inference import accuracies
from crossground.localization.models.base import Localizer
from crossground.localization.training.checkpoints import Checkpoint
from crossground.runtime.devices import prefetch, repeatable, training_precision
from crossground.runtime.progress import progress
from crossground.specs.part_settings import TrainingSettings

MOMENTUM = 0.9
DECAY_EPOCHS = 40


def create_optimizer(model: Localizer, settings: TrainingSettings) -> torch.optim.Optimizer:
    trained = [parameter for parameter in model.parameters() if parameter.requires_grad]
    if settings.optimizer == "sgd":
        return torch.optim.SGD(trained, momentum=MOMENTUM, weight_decay=settings.weight_decay)
    return torch.optim.AdamW(trained, weight_decay=settings.weight_decay)


def learning_rate(settings: TrainingSettings, epoch: int, done: float) -> float:
    """Returns the learning rate once the share `done` of all steps has been taken."""
    share = max(1 - epoch / DECAY_EPOCHS, 0) if settings.optimizer == "sgd" else 1 - done
    return settings.learning_rate * share


def train(
    model: Localizer,
    training: Examples,
    validation: Examples,
    settings: TrainingSettings,
    epochs: int,
    seed: int,
    checkpoint: Checkpoint | None = None,
    lambdas: Sequence[float] = (0,),
) -> list[dict[str, Any]]:
    """Trains in place, and returns each epoch's loss per image and its validation accuracy with the
    best of `lambdas`. The model ends with the weights of its best epoch, which may be epoch 0.

    Order and dropout follow from the seed and the step alone, so a resumed run is the same run.
    """
    optimizer = create_optimizer(model, settings)
    ids = training.boxed_ids
    both = torch.nn.ModuleDict({"now": model, "best": (best := deepcopy(model))})
    state = checkpoint.restore(both, optimizer) if checkpoint else None
    if state:
        print(f"Resuming at step {state['step']}")
    else:
        start = {"epoch": 0, "loss": None, **_validate(model, validation, lambdas)}
        state = {"step": 0, "loss": 0.0, "curve": [start]}
    steps = -(-len(ids) // settings.batch_images)

    def load(batch: np.ndarray) -> list[Any]:
        return [model.prepare(training.for_training(ids[place])) for place in batch]

    for epoch in range(len(state["curve"]) - 1, epochs):
        order = np.random.default_rng([seed, epoch]).permutation(len(ids))
        batches = np.array_split(order, steps)[state["step"] - epoch * steps :]
        loaded = prefetch(load, batches, model.device)
        for batch in progress(loaded, f"Epoch {epoch + 1}/{epochs}", len(batches)):
            for group in optimizer.param_groups:
                group["lr"] = learning_rate(settings, epoch, state["step"] / (epochs * steps))
            torch.manual_seed(seed * 1_000_003 + state["step"])
            with repeatable(model.device):
                state["loss"] += _step(model, optimizer, batch)
            state["step"] += 1
            if checkpoint and state["step"] % checkpoint.every == 0:
                checkpoint.save(both, optimizer, state)
        point = {"epoch": epoch + 1, "loss": state["loss"] / len(ids)}
        state["curve"].append(point | _validate(model, validation, lambdas))
        if best_epoch(state["curve"])["epoch"] == epoch + 1:
            best.load_state_dict(model.state_dict())
        state["loss"] = 0.0
        print(state["curve"][-1])
    model.load_state_dict(best.state_dict())
    return list(state["curve"])


def best_epoch(curve: list[dict[str, Any]]) -> dict[str, Any]:
    """Returns the earliest epoch that has the best validation accuracy."""
    return max(curve, key=lambda point: point["accuracy"])


def _validate(model: Localizer, validation: Examples, lambdas: Sequence[float]) -> dict[str, Any]:
    scores = accuracies(model, validation, lambdas)
    return {"accuracy": max(scores), "by_lambda": scores}


def _step(model: Localizer, optimizer: torch.optim.Optimizer, batch: list[Any]) -> float:
    model.train()
    optimizer.zero_grad()
    parts, losses = [], model.losses(batch)
    while True:
        with training_precision(model.device):
            loss = next(losses, None)
        if loss is None:
            break
        loss.backward()
        parts.append(loss.detach())
    total = float(sum(parts))
    if not np.isfinite(total):
        raise InputError("training diverged; lower the localizer's learning_rate")
    optimizer.step()
    return total
