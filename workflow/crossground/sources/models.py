"""Stages a pretrained model as a plain folder, so that no later rule needs the network."""

from pathlib import Path

from crossground.errors import InputError
from crossground.store.atomic import atomic, copy

MODEL_FILES = ["*.json", "*.txt", "*.model", "model*.safetensors", "[0-9]_*/model.safetensors"]


def fetch_model(name: str, target: Path) -> None:
    """`name` is a local folder, or `owner/model` on Hugging Face with an optional `@revision`."""
    source = Path(name) if Path(name).is_dir() else _from_hub(name)
    if not any(source.glob("*.safetensors")):
        raise InputError(f"{name}: has no weights in safetensors format")
    with atomic(target) as scratch:
        copy(source, scratch)
        (scratch / "REVISION").write_text(f"{source.name}\n", encoding="utf-8")


def _from_hub(name: str) -> Path:
    from huggingface_hub import snapshot_download

    repository, _, revision = name.partition("@")
    try:
        return Path(
            snapshot_download(repository, revision=revision or None, allow_patterns=MODEL_FILES)
        )
    except Exception as error:  # the client's errors share no base class
        raise InputError(
            f"could not fetch https://huggingface.co/{repository}: {str(error).splitlines()[0]}\n"
            "To use a local copy, set the encoder's `model` to its folder (docs/data.md)."
        ) from None
