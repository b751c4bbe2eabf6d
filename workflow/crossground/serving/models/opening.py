"""Opens the model that a user names: an export, a local folder, a hub name or the default."""

from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

from crossground.encoders.recipe import Recipe
from crossground.runtime.hardware import device_named
from crossground.serving.models.folder import ModelFolder
from crossground.serving.models.pretrained import PRETRAINED, is_exported, local_model
from crossground.specs.catalogue import parse_settings
from crossground.specs.parts import Role, Track


@dataclass(frozen=True)
class ZeroShotModel:
    """A pretrained model on this disk, which is used without training.

    Attributes:
        source: The folder or the Hugging Face name by which it was asked for.
        path: The folder that holds its files.
        device: Where it runs, such as `cpu` or `cuda:0`.
    """

    source: str
    path: Path
    device: str

    @property
    def name(self) -> str:
        """The model as it is shown to readers."""
        return f"{self.source.partition('@')[0]} (pretrained)"

    def recipe(self, role: Role, kind: str, store: Path, precision: str = "auto") -> Recipe:
        """The model as the encoder `kind` of one role."""
        settings = parse_settings(role, {"kind": kind, "model": self.source})
        return Recipe(role, settings, store, {"model": str(self.path)}, self.device, precision)


def open_model(
    model: str | Path | None,
    task: Track,
    device: str,
    store: Path,
    default: str,
    check: Callable[[Path, str], object],
) -> ModelFolder | ZeroShotModel:
    """Opens a folder that a run exported for `task`, or else a pretrained model.

    Args:
        model: A folder or a Hugging Face name. None and `pretrained` stand for `default`.
        check: Is given a pretrained model's folder and name, before its weights are fetched, and
            raises an InputError if the model is of the wrong kind.
    """
    if model is not None and is_exported(Path(model)):
        return ModelFolder(model, task, device)
    source = default if model in (None, PRETRAINED) else str(model)
    return ZeroShotModel(source, local_model(source, store, check), device_named(device, store))
