"""The protocol for models that score regions for phrases, and how they are stored."""

from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import torch

from crossground.localization.examples import Example, Examples
from crossground.localization.solvers.problem import MatchingProblem
from crossground.runtime.devices import choose_device, to_device, to_numpy
from crossground.specs.catalogue import load_part
from crossground.store.files import read_arrays, write_arrays


class Scored(NamedTuple):
    """A sentence's problem with lambda = 1, and the box (rows x regions x 4) for each choice."""

    problem: MatchingProblem
    boxes: np.ndarray


class Localizer(torch.nn.Module):
    """`settings` are the constructor's keywords; `relation_weight` is lambda, 0 for no relations."""

    settings: dict[str, Any]
    relation_weight = 0.0
    top_k = 10

    def score(self, example: Example, relations: bool = True) -> list[Scored]:
        raise NotImplementedError

    def prepare(self, example: Example) -> Any:
        """Training work that needs no weights. It is done on background threads."""
        return example

    def losses(self, batch: Sequence[Any]) -> Iterator[torch.Tensor]:
        """The batch's loss in parts; each part is back-propagated before the next is asked for."""
        raise NotImplementedError

    def start_relations(
        self, training: Examples, validation: Examples, seed: int
    ) -> dict[str, float]:
        """Readies the pair scorers for the structured stage, and returns what it measured."""
        raise NotImplementedError

    @property
    def device(self) -> torch.device:
        return next(self.parameters()).device

    def tensor(self, values: np.ndarray) -> torch.Tensor:
        return to_device(values, self.device)


def create_localizer(kind: str, settings: Mapping[str, Any], device: str = "cpu") -> Localizer:
    model: Localizer = load_part("localization.models", kind)(**settings)
    return model.to(choose_device(device))


def weights_of(model: torch.nn.Module) -> dict[str, np.ndarray]:
    return {name: to_numpy(tensor) for name, tensor in model.state_dict().items()}


def set_weights(model: torch.nn.Module, arrays: Mapping[str, np.ndarray]) -> None:
    model.load_state_dict({name: torch.as_tensor(array) for name, array in arrays.items()})


def save_localizer(path: str | Path, model: Localizer, **notes: Any) -> None:
    kind = type(model).__module__.rpartition(".")[2]
    described = {
        "settings": model.settings,
        "strength": model.relation_weight,
        "top_k": model.top_k,
    }
    write_arrays(path, weights_of(model), kind=kind, **described, **notes)


def load_localizer(path: str | Path, device: str = "cpu") -> Localizer:
    arrays, notes = read_arrays(path)
    model = create_localizer(notes["kind"], notes["settings"], device)
    set_weights(model, arrays)
    model.relation_weight, model.top_k = notes["strength"], notes["top_k"]
    return model.eval()
