"""Arrays, as stamped safetensors files."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np
import safetensors
import safetensors.numpy

from crossground.errors import InputError
from crossground.store.atomic import atomic
from crossground.store.stamps import KEY, parse_stamp, stamp

Arrays = dict[str, np.ndarray]


def write_arrays(path: str | Path, arrays: Mapping[str, np.ndarray], **notes: Any) -> None:
    contiguous = {name: np.asarray(array, order="C") for name, array in arrays.items()}
    with atomic(path) as scratch:
        scratch.touch()
        mode = scratch.stat().st_mode  # safetensors would leave the file private to its owner
        safetensors.numpy.save_file(contiguous, scratch, metadata={KEY: stamp(**notes)})
        scratch.chmod(mode)


def array_notes(path: str | Path) -> dict[str, Any]:
    try:
        with safetensors.safe_open(path, "numpy") as stored:
            return parse_stamp(path, (stored.metadata() or {}).get(KEY))
    except (safetensors.SafetensorError, OSError) as error:
        raise InputError(f"{path}: not a readable safetensors file ({error})") from None


def read_arrays(path: str | Path) -> tuple[Arrays, dict[str, Any]]:
    notes = array_notes(path)
    return safetensors.numpy.load_file(path), notes


def prefixed(prefix: str, arrays: Mapping[str, np.ndarray]) -> Arrays:
    return {f"{prefix}.{name}": array for name, array in arrays.items()}


def under(prefix: str, arrays: Mapping[str, np.ndarray]) -> Arrays:
    """Returns the arrays with this prefix, under their names without it. It undoes `prefixed`."""
    start = f"{prefix}."
    return {name.removeprefix(start): a for name, a in arrays.items() if name.startswith(start)}
