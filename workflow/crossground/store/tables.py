"""Tables, as stamped Parquet files."""

from __future__ import annotations

from collections.abc import Iterable
from pathlib import Path
from typing import TYPE_CHECKING, Any

from crossground.errors import InputError
from crossground.store.atomic import atomic
from crossground.store.stamps import KEY, parse_stamp, stamp

if TYPE_CHECKING:
    import pandas as pd
    import pyarrow as pa


def write_table(path: str | Path, frame: pd.DataFrame, schema: pa.Schema, **notes: Any) -> None:
    """Writes the schema's columns of `frame`; a missing or ill-typed column is an error."""
    import pyarrow as pa
    import pyarrow.parquet as pq

    if frame.empty:
        table = schema.empty_table()
    else:
        table = pa.Table.from_pandas(frame[schema.names], schema, preserve_index=False)
    with atomic(path) as scratch:
        pq.write_table(table.replace_schema_metadata({KEY: stamp(**notes)}), scratch)


def table_notes(path: str | Path) -> dict[str, Any]:
    import pyarrow as pa
    import pyarrow.parquet as pq

    try:
        metadata = pq.read_schema(path).metadata or {}
    except (pa.ArrowInvalid, OSError) as error:
        raise InputError(f"{path}: not a readable Parquet file ({error})") from None
    return parse_stamp(path, metadata.get(KEY.encode()))


def read_table(path: str | Path) -> pd.DataFrame:
    import pyarrow.parquet as pq

    table_notes(path)
    return pq.ParquetFile(path).read(use_threads=False).to_pandas(use_threads=False)


def read_tables(paths: Iterable[str | Path], schema: pa.Schema | None = None) -> pd.DataFrame:
    """Reads tables as one. With no paths, it is empty and has the columns of `schema`."""
    import pandas as pd
    import pyarrow as pa

    frames = [read_table(path) for path in paths]
    return (
        pd.concat(frames, ignore_index=True)
        if frames
        else (schema or pa.schema({})).empty_table().to_pandas()
    )
