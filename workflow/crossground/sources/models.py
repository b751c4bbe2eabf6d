"""Stages a pretrained model as a plain folder, so that no later rule needs the network."""

from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any

from crossground.errors import InputError
from crossground.store.atomic import atomic, copy

MODEL_FILES = ["*.json", "*.txt", "*.model", "model*.safetensors", "[0-9]_*/model.safetensors"]


def fetch_model(name: str, target: Path) -> None:
    """`name` is a local folder, or `owner/model` on Hugging Face with an optional `@revision`."""
    source = Path(name) if Path(name).is_dir() else from_hub(name)
    if not any(source.glob("*.safetensors")):
        raise InputError(f"{name}: has no weights in safetensors format")
    with atomic(target) as scratch:
        copy(source, scratch)
        (scratch / "REVISION").write_text(f"{source.name}\n", encoding="utf-8")


def from_hub(name: str, files: Sequence[str] = MODEL_FILES, progress: bool = True) -> Path:
    """The model's folder in Hugging Face's cache, once it holds the files of these patterns."""
    try:
        return Path(_snapshot(name, files, progress))
    except Exception as error:  # the client's errors share no base class
        raise InputError(
            f"could not fetch https://huggingface.co/{name.partition('@')[0]}: "
            f"{str(error).strip().partition(chr(10))[0]}\n"
            "To use a local copy, give its folder as the model (docs/data.md)."
        ) from None


def download_size(name: str) -> int:
    """The bytes that `from_hub` has still to fetch; 0 if Hugging Face does not say."""
    with suppress(Exception):
        return sum(
            own.file_size
            for own in _snapshot(name, MODEL_FILES, False, dry_run=True)
            if own.will_download
        )
    return 0


def _snapshot(name: str, files: Sequence[str], progress: bool, dry_run: bool = False) -> Any:
    from huggingface_hub import snapshot_download
    from huggingface_hub.utils import disable_progress_bars, enable_progress_bars

    repository, _, revision = name.partition("@")
    options: dict[str, Any] = {"allow_patterns": list(files), "dry_run": dry_run}
    (enable_progress_bars if progress else disable_progress_bars)()
    return snapshot_download(repository, revision=revision or None, **options)
