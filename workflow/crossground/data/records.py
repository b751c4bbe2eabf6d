"""Reads a user's table (CSV, TSV, Parquet or JSON Lines) as rows of text."""

import csv
import io
import json
import unicodedata
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

import pyarrow as pa
import pyarrow.parquet as pq

from crossground.data.text_files import read_lines, read_text
from crossground.errors import Faults, InputError

DELIMITERS = ",;\t|"
TITLE_LINES = 20  # how far down the header may be
Rows = Iterator[tuple[str, dict[str, Any]]]


def fold(name: str) -> str:
    """The form in which headers and labels are compared: no case, no stray spaces."""
    return " ".join(unicodedata.normalize("NFC", name).casefold().split())


def _header(name: str) -> str:
    return fold(name.replace("_", " "))


def read_records(
    path: Path, required: Mapping[str, str], optional: Mapping[str, str], faults: Faults
) -> list[tuple[str, dict[str, str]]]:
    """Each row's place and cells, by role. The mappings go from a role to its column's name.

    An optional column that the file lacks is left out. Values stay text, so 007 is not 7.
    """
    needed = {_header(name) for name in required.values()}
    if path.suffix.lower() == ".parquet":
        rows = list(_parquet_rows(path))
    elif path.suffix.lower() in (".jsonl", ".ndjson", ".json"):
        rows = list(json_rows(path, faults))
    elif path.suffix.lower() in (".xlsx", ".xls", ".ods"):
        raise InputError(f"{path}: workbooks are not read; save the sheet as CSV")
    else:
        rows = list(_delimited_rows(path, needed, faults))
    if not rows:
        faults.raise_any()
        raise InputError(f"{path}: has no rows")
    tidy = [(where, {_header(k): _text(v) for k, v in row.items()}) for where, row in rows]
    present = {name for _, row in tidy for name in row}
    if missing := sorted(needed - present):
        raise InputError(f"{path}: no column '{missing[0]}'; it has {', '.join(sorted(present))}")
    roles = {role: _header(name) for role, name in {**required, **optional}.items()}
    records = []
    for where, row in tidy:
        if empty := [name for role, name in required.items() if not row.get(roles[role])]:
            if any(row.values()):
                faults.add(where, f"no value for {' or '.join(empty)}")
            continue
        records.append(
            (where, {r: row.get(name, "") for r, name in roles.items() if name in present})
        )
    return records


def json_rows(path: Path, faults: Faults) -> Rows:
    for number, line in read_lines(path):
        try:
            row = json.loads(line)
        except json.JSONDecodeError as error:
            row = error.msg
        if isinstance(row, dict):
            yield f"{path}, line {number}", row
        else:
            faults.add(f"{path}, line {number}", f"expected one JSON object a line ({row})")


def _text(value: Any) -> str:
    if value is None or value != value:
        return ""
    if isinstance(value, float) and value.is_integer():
        value = int(value)
    return unicodedata.normalize("NFC", str(value)).strip()


def _parquet_rows(path: Path) -> Rows:
    try:
        rows = pq.read_table(path).to_pylist()
    except (pa.ArrowInvalid, OSError) as error:
        raise InputError(f"{path}: not a readable Parquet file ({error})") from None
    return ((f"{path}, row {number}", row) for number, row in enumerate(rows, 1))


def _delimited_rows(path: Path, needed: set[str], faults: Faults) -> Rows:
    lines = read_text(path).split("\n")
    skipped, delimiter, header = _find_header(path, lines, needed)
    if repeated := [name for name in header if name and header.count(name) > 1]:
        raise InputError(f"{path}, line {skipped}: the column '{repeated[0]}' appears twice")
    body = "\n".join(lines[skipped:])
    csv.field_size_limit(max(csv.field_size_limit(), len(body)))
    try:
        rows = list(_split(body, delimiter, csv.QUOTE_MINIMAL))
    except InputError as error:
        if delimiter != "\t":
            raise InputError(
                f"{path}, line {skipped + error.args[0]}: a quote is not closed"
            ) from None
        rows = list(_split(body, delimiter, csv.QUOTE_NONE))  # TSV often has bare quotes
    for number, cells in rows:
        where = f"{path}, line {skipped + number}"
        if any(cell.strip() for cell in cells[len(header) :]):
            faults.add(where, f"more cells than columns; quote text that holds '{delimiter}'")
        elif any(cell.strip() for cell in cells) and list(map(_header, cells)) != header:
            yield where, dict.fromkeys(header, "") | dict(zip(header, cells, strict=False))


def _split(body: str, delimiter: str, quoting: Any) -> Iterator[tuple[int, list[str]]]:
    reader = csv.reader(
        io.StringIO(body), delimiter=delimiter, quoting=quoting, skipinitialspace=True, strict=True
    )
    start = 1
    try:
        for cells in reader:
            yield start, cells
            start = reader.line_num + 1
    except csv.Error:
        raise InputError(start) from None


def _find_header(path: Path, lines: list[str], needed: set[str]) -> tuple[int, str, list[str]]:
    """The first line, and the delimiter, that give all the needed columns."""
    for number, line in enumerate(lines[:TITLE_LINES], 1):
        candidates = [
            (
                [
                    _header(cell)
                    for cell in next(csv.reader([line], delimiter=d, skipinitialspace=True))
                ],
                d,
            )
            for d in DELIMITERS
        ]
        for header, delimiter in candidates:
            if needed <= set(header):
                return number, delimiter, header
    raise InputError(
        f"{path}: no header with the columns {', '.join(sorted(needed))}; the file starts with "
        f"'{lines[0][:80]}'"
    )
