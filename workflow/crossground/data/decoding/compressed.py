"""Reads a file's bytes, which its last suffix may say are compressed."""

import bz2
import gzip
import lzma
import zipfile
from collections.abc import Callable
from pathlib import Path

from crossground.errors import InputError


def _unzipped(path: Path) -> bytes:
    with zipfile.ZipFile(path) as archive:
        names = [name for name in archive.namelist() if not name.startswith("__MACOSX/")]
        files = [name for name in names if not name.endswith("/")]
        if len(files) != 1:
            raise ValueError(f"it holds {len(files)} files; unpack it, and name one of them")
        return archive.read(files[0])


def _zstandard(path: Path) -> bytes:
    import pyarrow as pa  # slow to import

    with pa.input_stream(path, compression="zstd") as stream:
        return bytes(stream.read())


READERS: dict[str, Callable[[Path], bytes]] = {
    ".gz": lambda path: gzip.decompress(path.read_bytes()),
    ".bz2": lambda path: bz2.decompress(path.read_bytes()),
    ".xz": lambda path: lzma.decompress(path.read_bytes()),
    ".zip": _unzipped,
    ".zst": _zstandard,
}


def read_bytes(path: Path) -> bytes:
    try:
        return READERS.get(path.suffix.lower(), Path.read_bytes)(path)
    except MemoryError:
        raise
    except Exception as error:  # each compression has errors of its own
        cause = getattr(error, "strerror", None) or f"not a readable {path.suffix} file ({error})"
        raise InputError(f"{path}: {cause}") from None


def format_suffix(path: Path) -> str:
    """Returns the suffix under any compression's, in lower case: `.jsonl` for `rows.JSONL.gz`."""
    inner = path.with_suffix("") if path.suffix.lower() in READERS else path
    return inner.suffix.lower()
