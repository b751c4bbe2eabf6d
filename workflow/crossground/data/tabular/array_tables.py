"""Reads the vectors of a NumPy or MATLAB file as the columns of a table."""

from collections.abc import Collection, Mapping
from contextlib import suppress
from pathlib import Path
from typing import Any

import numpy as np

from crossground.data.decoding.matrices import ArrayFile
from crossground.data.names import header
from crossground.data.tabular.grids import NamedRows
from crossground.errors import Faults, InputError


def read_array_table(
    path: Path,
    required: Mapping[str, str],
    optional: Mapping[str, str],
    rows: int,
    faults: Faults,
) -> NamedRows:
    """Reads variables as the columns of a table.

    The mappings go from a role to its variable's name. If labels are required and no variable is
    called `label`, they are the only other variable that has a value for each of the `rows`.
    """
    file = ArrayFile(path)
    spelling = {header(name): name for name in file.names}
    wanted = [*required.values(), *optional.values()]
    variables = {name: spelling[header(name)] for name in wanted if header(name) in spelling}
    if required.get("label") == "label" and "label" not in variables:
        variables["label"] = _only_labels(file, variables.values(), rows, faults)
    if missing := [name for name in required.values() if name not in variables]:
        raise InputError(f"{path}: no variable '{missing[0]}'; it has {', '.join(file.names)}")
    columns = {}
    for column, name in variables.items():
        if (values := _column(file.array(name), rows)) is None:
            raise InputError(
                f"{path}: {name or 'its array'} has the shape {file.array(name).shape}; expected a "
                f"value for each of the {rows} rows of features, or one-hot rows"
            )
        columns[column] = values
    cells = (dict(zip(columns, row, strict=True)) for row in zip(*columns.values(), strict=True))
    return NamedRows(list(columns), ((f"{path}, row {n}", row) for n, row in enumerate(cells, 1)))


def _only_labels(file: ArrayFile, taken: Collection[str], rows: int, faults: Faults) -> str:
    others = [name for name in file.names if name not in taken]
    if len(others) == 1:
        return others[0]
    fitting = []
    for name in others:
        with suppress(InputError):  # it holds objects, or is no array
            if _could_be_labels(_column(file.array(name), rows)):
                fitting.append(name)
    if len(fitting) != 1:
        raise InputError(
            f"{file.path}: set `columns: {{label: ...}}` to one of {', '.join(fitting or others)}; "
            "or leave `table` out, if there are no labels"
        )
    faults.notice(f"{file.path}: the labels were taken from {fitting[0]}.")
    return fitting[0]


def _could_be_labels(values: list[Any] | None) -> bool:
    """Tells whether a variable's values could be classes.

    Ids do not repeat, and features that happen to be 0 or 1 are not one-hot.
    """
    if values is None or any(isinstance(value, list) and len(value) > 1 for value in values):
        return False
    return len(set(map(str, values))) < len(values)


def _column(array: np.ndarray, rows: int) -> list[Any] | None:
    """Returns a value for each row, if the array has that.

    A one-hot row gives its column, from 0.
    """
    array = array.squeeze()
    if array.shape == (rows,):
        return list(array.tolist())
    if array.ndim == 2 and len(array) == rows and ((array == 0) | (array == 1)).all():
        return [np.flatnonzero(row).tolist() for row in array]
    return None
