"""Reads the arrays of a NumPy or MATLAB file, and checks a matrix of ready features."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np

from crossground.data.decoding.matlab import read_mat
from crossground.errors import Faults, InputError

SPARSE_KEYS = {"format", "shape", "data"}  # what scipy.sparse.save_npz writes
ONLY = ""  # the name of the array in a file that has no names


class ArrayFile:
    """The variables of a `.npy`, `.npz` or `.mat` file. A struct's field is `struct.field`.

    NumPy's are read only when they are asked for, since the others may be pickles.
    """

    def __init__(self, path: Path) -> None:
        from scipy import sparse

        self.path = path
        self._read: dict[str, Any] = {}
        if path.suffix.lower() == ".mat":
            self._read = dict(_fields(read_mat(path)))
            self.names = list(self._read)
            return
        with self._opened() as content:
            if isinstance(content, np.ndarray):
                self._read[ONLY] = content
            elif SPARSE_KEYS.issubset(content):
                self._read[ONLY] = sparse.load_npz(path)
            self.names = list(self._read or content)

    def array(self, name: str) -> np.ndarray:
        from scipy import sparse

        if name not in self._read:
            with self._opened(name) as content:
                self._read[name] = content[name]
        value = self._read[name]
        try:
            return np.asarray(value.toarray() if sparse.issparse(value) else value)
        except ValueError:
            raise InputError(f"{self.path}: the rows of {name} differ in length") from None

    @contextmanager
    def _opened(self, name: str = "it") -> Iterator[Any]:
        try:
            with self.path.open("rb") as file:
                yield np.load(file, allow_pickle=False)
        except MemoryError:
            raise
        except Exception as error:  # NumPy passes on those of zip, zlib and Python's own parser
            cause = str(error)
            if "Object arrays" in cause:
                cause = f"{name} holds Python objects; save it with .astype(float) or .astype(str)"
            elif "pickle" in cause:
                cause = "it is not NumPy's"
            raise InputError(f"{self.path}: not a readable .npy or .npz file ({cause})") from None


def _fields(struct: Mapping[str, Any], prefix: str = "") -> Iterator[tuple[str, Any]]:
    from scipy import sparse

    for name, value in struct.items():
        if isinstance(value, Mapping) and not sparse.issparse(value):
            yield from _fields(value, f"{prefix}{name}.")
        else:
            yield prefix + name, value


def read_matrix(path: Path, variable: str | None) -> np.ndarray:
    """Reads a matrix of features.

    Axes of length 1 are dropped, as in (n, 1, d). A vector is one feature.
    """
    file = ArrayFile(path)
    name = variable if variable and file.names != [ONLY] else None
    if name is None and len(file.names) == 1:
        (name,) = file.names
    if name is None or name not in file.names:
        raise InputError(f"{path}: set `variable` to one of {', '.join(file.names)}")
    matrix = file.array(name).squeeze()
    return matrix.reshape(-1, 1) if matrix.ndim < 2 else matrix


def check_shape(vectors: np.ndarray, rows: int, where: str, faults: Faults) -> None:
    if vectors.ndim != 2 or len(vectors) != rows or not vectors.size:
        remedy = ""
        if vectors.ndim > 2:
            remedy = "Save one vector for each row: average over the other axes, or flatten them."
        elif vectors.shape[1:] == (rows,):
            remedy = "Transpose the matrix."
        faults.add(where, f"expected {rows} rows of features, found shape {vectors.shape}", remedy)
    elif vectors.dtype.kind not in "biuf":
        faults.add(where, f"the features are {vectors.dtype}, not numbers")


def finite_rows(vectors: np.ndarray, where: str, faults: Faults) -> np.ndarray:
    """Tells whether each row can be stored, which is in 32 bits."""
    with np.errstate(over="ignore", invalid="ignore"):
        finite = np.isfinite(vectors.astype(np.float32, copy=False)).all(axis=1)
    for row in np.flatnonzero(~finite):
        faults.bad_row(f"{where}, row {row + 1}", "NaN or infinite features")
    return np.asarray(finite)
