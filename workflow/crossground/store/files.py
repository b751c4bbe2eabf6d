"""Tables (Parquet) and arrays (safetensors), stamped with a format version and provenance."""

import json
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import safetensors
import safetensors.numpy

from crossground.errors import InputError
from crossground.store.atomic import atomic

FORMAT_VERSION = 1
KEY = "crossground"

# Set once by the running job; every file it writes carries a copy.
provenance: dict[str, Any] = {}

Arrays = dict[str, np.ndarray]


def stamp(**notes: Any) -> str:
    return json.dumps({"format_version": FORMAT_VERSION, "provenance": provenance, **notes})


def parse_stamp(path: str | Path, text: str | bytes | None) -> dict[str, Any]:
    if text is None:
        raise InputError(f"{path}: not a file that crossground wrote")
    notes: dict[str, Any] = json.loads(text)
    if notes["format_version"] > FORMAT_VERSION:
        raise InputError(
            f"{path}: format version {notes['format_version']} needs a newer crossground; "
            f"this one reads up to {FORMAT_VERSION}"
        )
    return notes


def write_table(path: str | Path, frame: pd.DataFrame, schema: pa.Schema, **notes: Any) -> None:
    """Writes the schema's columns of `frame`; a missing or ill-typed column is an error."""
    if frame.empty:
        table = schema.empty_table()
    else:
        table = pa.Table.from_pandas(frame[schema.names], schema, preserve_index=False)
    with atomic(path) as scratch:
        pq.write_table(table.replace_schema_metadata({KEY: stamp(**notes)}), scratch)


def table_notes(path: str | Path) -> dict[str, Any]:
    try:
        metadata = pq.read_schema(path).metadata or {}
    except (pa.ArrowInvalid, OSError) as error:
        raise InputError(f"{path}: not a readable Parquet file ({error})") from None
    return parse_stamp(path, metadata.get(KEY.encode()))


def read_table(path: str | Path) -> pd.DataFrame:
    table_notes(path)
    return pq.ParquetFile(path).read(use_threads=False).to_pandas(use_threads=False)


def read_tables(paths: Iterable[str | Path], schema: pa.Schema | None = None) -> pd.DataFrame:
    """With no paths, an empty table with the columns of `schema`."""
    frames = [read_table(path) for path in paths]
    return (
        pd.concat(frames, ignore_index=True)
        if frames
        else (schema or pa.schema({})).empty_table().to_pandas()
    )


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
    """The inverse of `prefixed`."""
    start = f"{prefix}."
    return {name.removeprefix(start): a for name, a in arrays.items() if name.startswith(start)}
