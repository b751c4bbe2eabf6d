"""Reads and checks a matrix of ready features."""

from pathlib import Path
from typing import Any

import numpy as np
from scipy import sparse

from crossground.data.matlab import read_mat
from crossground.errors import Faults, InputError

SPARSE_KEYS = {"format", "shape", "data"}  # what scipy.sparse.save_npz writes
FAR_LARGER, MOST_RESCALED = 100, 3


def read_matrix(path: Path, variable: str | None) -> np.ndarray:
    """From `.npy`, `.npz` or `.mat`. A vector is one feature."""
    content = read_mat(path) if path.suffix.lower() == ".mat" else _read_numpy(path)
    if isinstance(content, dict):
        name = variable or (next(iter(content)) if len(content) == 1 else None)
        if name is None or name not in content:
            raise InputError(f"{path}: set `variable` to one of {', '.join(content)}")
        content = content[name]
    if sparse.issparse(content):
        content = content.toarray()
    if not isinstance(content, np.ndarray):
        raise InputError(f"{path}: the features are not a matrix of numbers")
    return content[:, None] if content.ndim == 1 else content


def _read_numpy(path: Path) -> Any:
    try:
        with path.open("rb") as file:
            content = np.load(file, allow_pickle=False)
            if isinstance(content, np.ndarray):
                return content
            return sparse.load_npz(path) if SPARSE_KEYS.issubset(content) else dict(content)
    except Exception as error:  # NumPy passes on those of zip, zlib and Python's own parser
        cause = "it is not NumPy's, or holds objects" if "pickle" in str(error) else error
        raise InputError(f"{path}: not a readable .npy or .npz file of numbers ({cause})") from None


def check_shape(vectors: np.ndarray, rows: int, where: str, faults: Faults) -> None:
    if vectors.ndim != 2 or len(vectors) != rows or not vectors.size:
        remedy = "Transpose the matrix." if vectors.shape[1:] == (rows,) else ""
        faults.add(where, f"expected {rows} rows of features, found shape {vectors.shape}", remedy)
    elif vectors.dtype.kind not in "biuf":
        faults.add(where, f"the features are {vectors.dtype}, not numbers")


def finite_rows(vectors: np.ndarray, where: str, faults: Faults) -> np.ndarray:
    """Whether each row can be stored, which is in 32 bits."""
    with np.errstate(over="ignore", invalid="ignore"):
        finite = np.isfinite(vectors.astype(np.float32, copy=False)).all(axis=1)
    for row in np.flatnonzero(~finite):
        faults.bad_row(f"{where}, row {row + 1}", "NaN or infinite features")
    return np.asarray(finite)


def on_one_scale(
    vectors: np.ndarray, untested: np.ndarray, rescale: bool, where: str, faults: Faults
) -> np.ndarray:
    """A few features that dwarf all others, as a price does an embedding, would drown them in any
    distance or penalty. They get another unit: a power of ten, judged on the `untested` rows."""
    squares = np.einsum("i,ij,ij->j", untested, vectors, vectors, dtype=float, casting="unsafe")
    sizes = np.sqrt(squares)
    order = np.argsort(-sizes)[: np.count_nonzero(sizes)]
    gaps = sizes[order[:-1]] / sizes[order[1:]]
    (cuts,) = np.nonzero(gaps[: len(order) // 2] >= FAR_LARGER)
    if not len(cuts):
        return vectors
    large, others = np.sort(order[: cuts[-1] + 1]), order[cuts[-1] + 1 :]
    units = 10 ** np.round(np.log10(sizes[large] / sizes[others[0]]))
    columns = ", ".join(str(column + 1) for column in large[:MOST_RESCALED])
    text = f"{where}: column {columns} is" if len(large) == 1 else f"{where}: columns {columns}"
    text += " and others" * (len(large) > MOST_RESCALED) + " are" * (len(large) > 1)
    text += f" over {FAR_LARGER} times the size of the rest"
    if not rescale or len(large) > MOST_RESCALED:
        faults.notice(f"{text}, which may drown them. Put all features on one scale.")
        return vectors
    divisors = ", ".join(f"{unit:,.0f}" for unit in units)
    faults.notice(f"{text}. Divided by {divisors}; rescale_features: false leaves it as it is.")
    vectors = vectors.astype(np.result_type(vectors, np.float32))
    vectors[:, large] /= units
    return vectors
