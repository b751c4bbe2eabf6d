"""Reads MATLAB files, of any version."""

import warnings
from pathlib import Path
from typing import Any

from crossground.errors import InputError


def read_mat(path: Path) -> dict[str, Any]:
    """Returns each variable without its axes of length 1.

    An array of structs becomes a list for each field.
    """
    import pymatreader

    try:
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")  # of variables that hold objects, which nobody asks for
            content = pymatreader.read_mat(path)
    except Exception as error:  # SciPy's and HDF5's readers have errors of every kind
        raise InputError(f"{path}: not a readable MATLAB file ({error})") from None
    return {name: content[name] for name in sorted(content) if not name.startswith(("__", "#"))}
