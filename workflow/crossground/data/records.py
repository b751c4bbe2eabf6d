"""Reads a user's table (CSV, TSV, Parquet or JSON Lines) as rows of text."""

import csv
import difflib
import io
import json
import unicodedata
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from itertools import islice
from pathlib import Path
from typing import Any

from crossground.data.names import header
from crossground.data.text_files import read_lines, read_text
from crossground.errors import Faults, InputError

DELIMITERS = ",;\t|"
JSON_SUFFIXES = (".jsonl", ".ndjson", ".json")
HEADER_LENGTH = 100_000
TITLE_LINES = 20  # how far down the header may be
Rows = Iterator[tuple[str, dict[str, Any]]]


def read_cells(
    path: Path, needed: Iterable[str], faults: Faults
) -> list[tuple[str, dict[str, str]]]:
    """The place and the cells of each row that has any, under the file's own names.

    Values stay text, so 007 is not 7.
    """
    wanted = {header(name): name for name in needed}
    if path.suffix.lower() == ".parquet":
        rows = list(_parquet_rows(path))
    elif path.suffix.lower() in JSON_SUFFIXES:
        rows = list(json_rows(path, faults))
    elif path.suffix.lower() in (".xlsx", ".xls", ".ods"):
        raise InputError(f"{path}: workbooks are not read; save the sheet as CSV")
    else:
        rows = list(_delimited_rows(path, wanted, faults))
    if not rows:
        faults.raise_any()
        raise InputError(f"{path}: has no rows")
    spellings = dict.fromkeys(name for _, row in rows for name in row)
    names = {header(name): name for name in reversed(spellings)}
    _require(path, wanted, list(spellings))
    blank = {names[header(name)]: "" for name in spellings}
    own_name = {name: names[header(name)] for name in spellings}
    tidy = ((at, blank | {own_name[k]: _text(v) for k, v in row.items()}) for at, row in rows)
    return [(where, row) for where, row in tidy if any(row.values())]


def read_records(
    path: Path, required: Mapping[str, str], optional: Mapping[str, str], faults: Faults
) -> list[tuple[str, dict[str, str]]]:
    """Each row's place and cells, by role. The mappings go from a role to its column's name.

    An optional column that the file lacks is left out.
    """
    roles, records = {role: header(name) for role, name in {**required, **optional}.items()}, []
    for where, cells in read_cells(path, required.values(), faults):
        row = {header(name): cell for name, cell in cells.items()}
        if empty := [name for role, name in required.items() if not row[roles[role]]]:
            faults.add(where, f"no value for {' or '.join(empty)}")
        else:
            records.append(
                (where, {role: row[name] for role, name in roles.items() if name in row})
            )
    return records


def column_names(path: Path, needed: Iterable[str]) -> set[str]:
    """As `header` gives them, from the start of the file. None at all if it cannot be read."""
    with suppress(InputError, OSError, ValueError, csv.Error):
        if path.suffix.lower() == ".parquet":
            import pyarrow.parquet as pq

            return set(map(header, pq.read_schema(path).names))
        if path.suffix.lower() in JSON_SUFFIXES:
            return {
                header(name)
                for _, row in islice(json_rows(path, Faults(path)), 1000)
                for name in row
            }
        lines = read_text(path).split("\n", TITLE_LINES)
        return set(map(header, _find_header(path, lines, {header(own): own for own in needed})[2]))
    return set()


def _require(path: Path, wanted: Mapping[str, str], names: Sequence[str]) -> None:
    if missing := sorted(wanted.keys() - set(map(header, names))):
        lacking = " or ".join(f"'{wanted[name]}'" for name in missing)
        near = difflib.get_close_matches(wanted[missing[0]], names, n=1)
        advice = f"did you mean '{near[0]}'? It has" if near else "it has"
        listed = ", ".join(filter(None, names))[:1500]
        raise InputError(f"{path}: no column {lacking}; {advice} {listed}")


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
    import pyarrow as pa  # slow to import, and a search of a CSV file should start at once
    import pyarrow.parquet as pq

    try:
        rows = pq.read_table(path).to_pylist()
    except (pa.ArrowInvalid, OSError) as error:
        raise InputError(f"{path}: not a readable Parquet file ({error})") from None
    return ((f"{path}, row {number}", row) for number, row in enumerate(rows, 1))


def _delimited_rows(path: Path, wanted: Mapping[str, str], faults: Faults) -> Rows:
    lines = read_text(path).split("\n")
    skipped, delimiter, names = _find_header(path, lines, wanted)
    folded = list(map(header, names))
    if repeated := [name for name in folded if name and folded.count(name) > 1]:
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
        if any(cell.strip() for cell in cells[len(names) :]):
            faults.add(where, f"more cells than columns; quote text that holds '{delimiter}'")
        elif any(cell.strip() for cell in cells) and not (
            header(cells[0]) == folded[0] and list(map(header, cells)) == folded
        ):
            yield where, dict.fromkeys(names, "") | dict(zip(names, cells, strict=False))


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


def _find_header(
    path: Path, lines: list[str], wanted: Mapping[str, str]
) -> tuple[int, str, list[str]]:
    """The first line, and the delimiter, that give all the needed columns."""
    candidates = [
        (number, delimiter, [cell.strip() for cell in cells])
        for number, line in enumerate(lines[:TITLE_LINES], 1)
        for delimiter in DELIMITERS
        for cells in csv.reader([line[:HEADER_LENGTH]], delimiter=delimiter, skipinitialspace=True)
    ]
    best = max(candidates, key=lambda own: len(wanted.keys() & set(map(header, own[2]))))
    if not wanted.keys() & set(map(header, best[2])):  # then the first line is the likeliest
        best = max(candidates[: len(DELIMITERS)], key=lambda own: len(own[2]))
    _require(path, wanted, best[2])
    return best
