"""Finds a pretrained dual encoder on the disk, and fetches it the first time."""

import sys
from contextlib import suppress
from pathlib import Path

from crossground.data.file_names import HUB_NAME, slug
from crossground.encoders.towers import family_of
from crossground.errors import InputError
from crossground.sources.models import download_size, from_hub
from crossground.store.atomic import write_text
from crossground.store.digests import LEDGERS

# We have fetched this revision. It is the default since its cut-off holds best (docs/search.md).
DEFAULT_MODEL = "google/siglip2-base-patch16-224@75de2d55ec2d0b4efc50b3e9ad70dba96a7b2fa2"


def local_model(name: str, store: Path) -> Path:
    """The folder of a model that is given as one, or by its Hugging Face name."""
    if (folder := Path(name).expanduser()).is_dir():
        family_of(folder)
    elif folder.exists():
        raise InputError(f"{name}: is a file; name the folder that holds the model")
    elif HUB_NAME.fullmatch(name):
        folder = _fetched(name, store / LEDGERS / f"model-{slug(name)}")
    else:
        raise InputError(f"{name}: not a model folder, nor a Hugging Face name such as owner/model")
    if not any(folder.glob("*.safetensors")):
        raise InputError(f"{name}: has no weights in safetensors format")
    return folder


def _fetched(name: str, note: Path) -> Path:
    """`note` remembers the folder, so that later uses need no network."""
    with suppress(OSError):
        place, *files = note.read_text(encoding="utf-8").splitlines() or [""]
        if files and all(Path(place, own).exists() for own in files):
            return Path(place)
    family_of(
        from_hub(name, ["config.json"], progress=False), name
    )  # before anything large is fetched
    if size := download_size(name):
        text = (
            f"Downloading {name.partition('@')[0]} ({size / 1e9:.1f} GB) from Hugging Face, once."
        )
        print(text, file=sys.stderr)
    folder = from_hub(name, progress=size > 0)
    write_text(note, "\n".join([str(folder), *(own.name for own in folder.iterdir())]))
    return folder
