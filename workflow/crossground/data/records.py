"""Reads a user's table, in whichever form, as named cells."""

from collections.abc import Iterable, Mapping
from contextlib import suppress
from pathlib import Path

from crossground.data.compressed import format_suffix
from crossground.data.delimited import read_delimited
from crossground.data.grids import Table, require_columns
from crossground.data.json_files import json_rows
from crossground.data.names import header
from crossground.data.text_files import read_text
from crossground.data.values import as_texts
from crossground.errors import Faults, InputError

JSON_SUFFIXES = (".jsonl", ".ndjson", ".json")
WORKBOOK_SUFFIXES = (".xlsx", ".xlsm", ".xlsb", ".xls", ".ods")


def open_table(
    path: Path,
    needed: Iterable[str],
    faults: Faults,
    encoding: str | None = None,
    sheet: str | None = None,
) -> Table:
    """Under the file's own names, among which are the `needed` ones in some spelling."""
    needed, suffix = list(needed), path.suffix.lower()
    if suffix in WORKBOOK_SUFFIXES:
        from crossground.data.workbooks import read_workbook

        return read_workbook(path, sheet, needed, faults)
    if suffix in (".parquet", ".pq"):
        # pyarrow is slow to import, and a search of a CSV file should start at once.
        from crossground.data.parquet_files import read_parquet

        table = read_parquet(path)
    elif format_suffix(path) in JSON_SUFFIXES:
        table = _json_table(path, encoding, faults)
    else:
        return read_delimited(path, read_text(path, encoding, faults), needed, faults)
    require_columns(path, needed, table.names)
    return table


def read_records(
    path: Path,
    required: Mapping[str, str],
    optional: Mapping[str, str],
    faults: Faults,
    encoding: str | None = None,
) -> list[tuple[str, dict[str, str]]]:
    """Each row's place and cells, by role. The mappings go from a role to its column's name.

    An optional column that the file lacks is left out.
    """
    rows = numbered_records(path, required, optional, faults, encoding)
    return [(where, record) for where, record in rows if record is not None]


def numbered_records(
    path: Path,
    required: Mapping[str, str],
    optional: Mapping[str, str],
    faults: Faults,
    encoding: str | None = None,
) -> list[tuple[str, dict[str, str] | None]]:
    """As `read_records`, but a row with a bad cell keeps its place, as None."""
    table = open_table(path, required.values(), faults, encoding)
    spelling = {header(name): name for name in table.names}
    wanted = {**required, **optional}
    columns = {role: spelling[header(n)] for role, n in wanted.items() if header(n) in spelling}
    records: list[tuple[str, dict[str, str] | None]] = []
    for where, cells in table.rows:
        try:
            record = {role: one_text(name, cells[name]) for role, name in columns.items()}
            if empty := [name for role, name in required.items() if not record[role]]:
                raise ValueError(f"no value for {' or '.join(empty)}")
        except ValueError as error:
            faults.bad_row(where, str(error))
            records.append((where, None))
        else:
            records.append((where, record))
    if not records:
        raise no_rows(path, faults)
    return records


def texts_of(column: str, value: object) -> list[str]:
    try:
        return as_texts(value)
    except ValueError as error:
        raise ValueError(f"'{column}' {error}") from None


def one_text(column: str, value: object) -> str:
    if len(texts := texts_of(column, value)) > 1:
        raise ValueError(f"'{column}' has several values; a row takes one")
    return "".join(texts)


def no_rows(path: Path, faults: Faults) -> InputError:
    if not (faults.messages or faults.skipped):
        return InputError(f"{path}: has no rows")
    if not faults.messages:
        faults.add(path, "no row is left")
    return faults.error()


def column_names(
    path: Path, needed: Iterable[str], encoding: str | None = None, sheet: str | None = None
) -> set[str]:
    """As `header` gives them. None at all if the file cannot be read."""
    with suppress(InputError):
        return set(map(header, open_table(path, needed, _Silent(path), encoding, sheet).names))
    return set()


class _Silent(Faults):
    def notice(self, text: str, kind: str = "") -> None:
        """It is given when the rows are read."""


def _json_table(path: Path, encoding: str | None, faults: Faults) -> Table:
    """Objects may lack keys, and spell them in several ways."""
    rows = list(json_rows(path, faults, encoding))
    if not rows:
        raise no_rows(path, faults)
    spelling: dict[str, str] = {}
    for name in dict.fromkeys(name for _, row in rows for name in row):
        spelling.setdefault(header(name), name)
    blank = dict.fromkeys(spelling.values(), "")
    filled = (
        (where, {spelling[header(k)]: own for k, own in row.items() if own not in (None, "")})
        for where, row in rows
    )
    return Table(list(blank), ((where, blank | row) for where, row in filled if row))
