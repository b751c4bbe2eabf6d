"""Reads MATLAB files."""

from pathlib import Path
from typing import Any

from scipy.io import loadmat
from scipy.io.matlab import MatReadError

from crossground.errors import InputError


def read_mat(path: Path, simplify: bool = False) -> dict[str, Any]:
    try:
        content = loadmat(path, simplify_cells=simplify)
    except NotImplementedError:
        raise InputError(f"{path}: MATLAB's v7.3 format is not read; save it with -v7") from None
    except (MatReadError, ValueError, OSError, IndexError, TypeError) as error:
        raise InputError(f"{path}: not a readable MATLAB file ({error})") from None
    return {name: value for name, value in content.items() if not name.startswith("__")}
