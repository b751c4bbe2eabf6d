"""Takes out the pictures that a table itself holds, as Hugging Face's Parquet files do."""

from pathlib import Path
from typing import Any

from crossground.data.file_names import IMAGE_SUFFIXES
from crossground.data.tabular.cells import portable
from crossground.errors import InputError
from crossground.store.atomic import atomic
from crossground.store.digests import bytes_digest
from crossground.store.locks import LOCK, hold
from crossground.store.place import EMBEDDED, store_folder, writable_store


def unwrapped(cell: Any) -> tuple[Any, bytes | None]:
    """Returns what names a cell's picture, and the picture's bytes if the cell holds them."""
    if isinstance(cell, list) and len(cell) == 1:
        cell = cell[0]
    if isinstance(cell, dict) and "path" in cell:
        content = cell.get("bytes")
        return cell["path"], content if isinstance(content, bytes) else None
    if isinstance(cell, bytes) and b"\0" in cell:  # no path has that byte
        return None, cell
    return cell, None


class EmbeddedPictures:
    """Saves pictures in files that are named by their contents, so each is written only once."""

    def __init__(self, folder: Path | None) -> None:
        self.folder = folder
        self._digests: dict[str, str] = {}

    def save(self, name: str, content: bytes) -> tuple[str, Path]:
        """Saves a picture, and returns its id and file.

        The id is its name, unless that is taken.
        """
        if self.folder is None:
            self.folder = writable_store(store_folder(), EMBEDDED, lasting=False) / EMBEDDED
            hold(self.folder / LOCK)  # so that they are not pruned while they are served
        digest = bytes_digest(content)
        suffix = next((ending for ending in IMAGE_SUFFIXES if name.lower().endswith(ending)), "")
        path = self.folder / (digest + suffix)
        try:
            if not path.is_file() or path.read_bytes() != content:
                with atomic(path) as scratch:
                    scratch.write_bytes(content)
        except OSError as error:
            raise InputError(f"{path}: cannot be written ({error.strerror})") from None
        name = name and portable(name)
        is_free = name and self._digests.setdefault(name, digest) == digest
        return name if is_free else path.name, path
