"""Where the feature store is."""

import os
from functools import cache
from pathlib import Path
from tempfile import TemporaryDirectory

import platformdirs

VARIABLE = "CROSSGROUND_FEATURE_STORE"


def store_folder(configured: str | Path | None = None) -> Path:
    """The configured folder, else the environment's, else one in the user's cache."""
    given = configured or os.environ.get(VARIABLE)
    return Path(given).expanduser() if given else platformdirs.user_cache_path("crossground")


def nearest_existing(path: Path) -> Path:
    places = [path.absolute(), *path.absolute().parents]
    return next(place for place in places if os.access(place, os.F_OK))


def is_writable(folder: Path) -> bool:
    """Whether files can be made in it, once it is made itself."""
    existing = nearest_existing(folder)
    return existing.is_dir() and os.access(existing, os.W_OK | os.X_OK)


def usable_store(given: str | Path | None = None) -> Path:
    """If the store cannot be written, as with a read-only home, one that lasts until the exit."""
    return store if is_writable(store := store_folder(given)) else Path(_scratch().name)


@cache
def _scratch() -> TemporaryDirectory[str]:
    return TemporaryDirectory()
