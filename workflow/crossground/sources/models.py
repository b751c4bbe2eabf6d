"""Stages a pretrained model as a plain folder, so that no later rule needs the network."""

from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any

from crossground.errors import InputError
from crossground.sources.hub_faults import hub_fault
from crossground.store.atomic import atomic
from crossground.store.model_files import REVISION, place_model, weight_files
from crossground.store.place import store_folder

MODEL_FILES = ["*.json", "*.txt", "*.model", "model*.safetensors", "[0-9]_*/model.safetensors"]
# These are fetched only for a model that has no safetensors.
TORCH_WEIGHTS = ["pytorch_model.bin", "pytorch_model-*.bin", "[0-9]_*/pytorch_model.bin"]


def fetch_model(name: str, target: Path, store: str | Path | None = None) -> None:
    """Stages a pretrained model in a folder.

    `name` is a local folder, or `owner/model` on Hugging Face with an optional `@revision`. `store`
    is the feature store, if not the default one.
    """
    is_local = Path(name).is_dir()
    source = Path(name) if is_local else from_hub(name)
    check_weights(source, name)
    with atomic(target) as scratch:
        # Hugging Face never writes to a file in its cache, but users overwrite their own.
        place_model(source, scratch, store_folder(store), immutable=not is_local)
        (scratch / REVISION).write_text(f"{source.name}\n", encoding="utf-8")


def check_weights(folder: Path, name: str) -> None:
    if not weight_files(folder):
        raise InputError(f"{name}: has no weights, as safetensors or as pytorch_model.bin")


def from_hub(name: str, progress: bool = True) -> Path:
    """Fetches a model into Hugging Face's cache, and returns its folder there."""
    folder = hub_files(name, MODEL_FILES, progress)
    if not any(folder.glob("*.safetensors")):
        folder = hub_files(name, TORCH_WEIGHTS, progress)
    # A sentence encoder's last layer may have been left out when its weights were converted.
    if layers := [layer for layer in folder.glob("[0-9]_Dense") if not weight_files(layer)]:
        folder = hub_files(name, [f"{layer.name}/pytorch_model.bin" for layer in layers], progress)
    return folder


def hub_files(name: str, patterns: Sequence[str], progress: bool = False) -> Path:
    """Fetches the model's files that fit these patterns, and returns its folder in the cache."""
    try:
        return Path(_snapshot(name, patterns, progress))
    except Exception as error:  # the client's errors share no base class
        raise InputError(f"{name}: {hub_fault(name, error)}") from None


def download_size(name: str) -> int:
    """Returns the bytes that `from_hub` has still to fetch, or 0 if Hugging Face does not say."""
    with suppress(Exception):
        files = _snapshot(name, MODEL_FILES, False, dry_run=True)
        if not any(file.filename.endswith(".safetensors") for file in files):
            files += _snapshot(name, TORCH_WEIGHTS, False, dry_run=True)
        return sum(file.file_size for file in files if file.will_download)
    return 0


def _snapshot(name: str, patterns: Sequence[str], progress: bool, dry_run: bool = False) -> Any:
    from huggingface_hub import snapshot_download
    from huggingface_hub.utils import disable_progress_bars, enable_progress_bars

    repository, _, revision = name.partition("@")
    options: dict[str, Any] = {"allow_patterns": list(patterns), "dry_run": dry_run}
    (enable_progress_bars if progress else disable_progress_bars)()
    return snapshot_download(repository, revision=revision or None, **options)
