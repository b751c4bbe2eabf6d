"""Reads a user's Parquet file."""

import json
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

import pyarrow as pa
import pyarrow.parquet as pq

from crossground.data.decoding.json_files import MALFORMED
from crossground.data.tabular.grids import Cells, NamedRows, require_distinct
from crossground.errors import InputError

BATCH_ROWS = 256  # a row may hold a whole picture


def read_parquet(path: Path) -> NamedRows:
    with _named_errors(path):
        schema = pq.read_schema(path)
        names = schema.names
    require_distinct(path, names)
    return NamedRows(names, _rows(path, _class_names(schema)))


def _rows(path: Path, classes: dict[str, dict[int, str]]) -> Iterator[tuple[str, Cells]]:
    with _named_errors(path), pq.ParquetFile(path) as file:
        batches = file.iter_batches(BATCH_ROWS, use_threads=False)
        for number, row in enumerate((row for batch in batches for row in batch.to_pylist()), 1):
            named = {column: names.get(row[column]) for column, names in classes.items()}
            yield f"{path}, row {number}", row | named


def _class_names(schema: pa.Schema) -> dict[str, dict[int, str]]:
    """Returns the names of the classes in each column that has them.

    Hugging Face stores a class as its number, or -1 for none, and the names beside the table.
    """
    with suppress(*MALFORMED):
        features = json.loads(schema.metadata[b"huggingface"])["info"]["features"]
        return {
            column: dict(enumerate(feature["names"]))
            for column, feature in features.items()
            if isinstance(feature, dict) and feature.get("_type") == "ClassLabel"
            if column in schema.names and pa.types.is_integer(schema.field(column).type)
        }
    return {}


@contextmanager
def _named_errors(path: Path) -> Iterator[None]:
    try:
        yield
    except (pa.ArrowException, OSError, ValueError, OverflowError) as error:
        raise InputError(f"{path}: not a readable Parquet file ({error})") from None
