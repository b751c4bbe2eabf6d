"""Saves training's state beside its output, so that a killed job resumes where it was."""

import hashlib
import json
from collections import defaultdict
from collections.abc import Iterable
from pathlib import Path
from typing import Any

import torch

from crossground.localization.models.base import set_weights, weights_of
from crossground.runtime.devices import to_numpy
from crossground.store.arrays import prefixed, read_arrays, under, write_arrays


class Checkpoint:
    """Keeps the state of a training, so that a stopped one goes on. It is not a rule's output,
    because Snakemake deletes those before a job starts.

    A checkpoint made from other `settings` or `inputs` is ignored.
    """

    def __init__(
        self, output: str | Path, every: int, settings: Any, inputs: Iterable[str]
    ) -> None:
        self.path = Path(output).with_suffix(".checkpoint")
        self.every = every
        stamps = [(name, Path(name).stat().st_mtime_ns) for name in inputs]
        self.key = hashlib.sha256(
            json.dumps([settings, stamps], sort_keys=True).encode()
        ).hexdigest()

    def save(self, model: torch.nn.Module, optimizer: torch.optim.Optimizer, state: Any) -> None:
        moments = {
            f"{index}.{name}": to_numpy(tensor)
            for index, moments in optimizer.state_dict()["state"].items()
            for name, tensor in moments.items()
        }
        arrays = prefixed("model", weights_of(model)) | prefixed("optimizer", moments)
        write_arrays(self.path, arrays, key=self.key, state=state)

    def restore(self, model: torch.nn.Module, optimizer: torch.optim.Optimizer) -> Any:
        """Returns the state given to `save`, or None if there is nothing to resume."""
        if not self.path.exists():
            return None
        arrays, notes = read_arrays(self.path)
        if notes["key"] != self.key:
            return None
        set_weights(model, under("model", arrays))
        moments: dict[int, dict[str, torch.Tensor]] = defaultdict(dict)
        for name, array in under("optimizer", arrays).items():
            index, _, moment = name.partition(".")
            moments[int(index)][moment] = torch.tensor(array)
        optimizer.load_state_dict(optimizer.state_dict() | {"state": dict(moments)})
        return notes["state"]

    def discard(self) -> None:
        self.path.unlink(missing_ok=True)
