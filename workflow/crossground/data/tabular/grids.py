"""Finds the header and the rows in a grid of cells, be it a text file's or a sheet's."""

import difflib
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from typing import Any, NamedTuple

from crossground.data.names import header
from crossground.errors import Faults, InputError

TITLE_LINES = 20  # how far down the header may be
OTHER_NAMES = "For a table of yours, `columns` in the config or --column gives other names."
Cells = dict[str, Any]


class Gap(NamedTuple):
    """A row that was left out, after so many that were not."""

    after: int
    where: str
    is_empty: bool


class NamedRows(NamedTuple):
    """A user's table, as the names of its columns and its rows.

    Each row comes with its place, and has a value for every name. `gaps` fills as they come.
    """

    names: list[str]
    rows: Iterable[tuple[str, Cells]]
    gaps: Sequence[Gap] = ()


def likeness(cells: Iterable[str], needed: Iterable[str]) -> tuple[int, int]:
    """Scores how like a header a row is. With no needed name, the widest is the likeliest."""
    names = {header(cell) for cell in cells} - {""}
    found = len(names & set(map(header, needed)))
    return found, 0 if found else len(names)


def require_columns(place: str | Path, needed: Iterable[str], names: Sequence[str]) -> None:
    present = set(map(header, names))
    if missing := [name for name in dict.fromkeys(needed) if header(name) not in present]:
        lacking = " or ".join(f"'{name}'" for name in missing)
        near = difflib.get_close_matches(missing[0], names, n=1)
        advice = f"did you mean '{near[0]}'? It has" if near else "it has"
        listed = ", ".join(filter(None, names))[:1500] or "none"
        raise InputError(f"{place}: no column {lacking}; {advice} {listed}. {OTHER_NAMES}")


def require_distinct(place: str | Path, names: Sequence[str]) -> None:
    seen = set()
    for name in filter(None, map(header, names)):
        if name in seen:
            raise InputError(f"{place}: the column '{name}' appears twice")
        seen.add(name)


def named_rows(
    names: list[str], rows: Iterable[tuple[str, list[str]]], faults: Faults, remedy: str
) -> NamedRows:
    """Puts each row's cells under the names of their columns.

    Empty rows are left out, and so is the header where pasted files repeat it.
    """
    folded, gaps = list(map(header, names)), []

    def filled() -> Iterator[tuple[str, Cells]]:
        count = 0
        for where, cells in rows:
            if any(cell.strip() for cell in cells[len(names) :]):
                faults.bad_row(where, "more cells than columns", remedy)
                gaps.append(Gap(count, where, is_empty=False))
            elif not any(cell.strip() for cell in cells):
                gaps.append(Gap(count, where, is_empty=True))
            elif not _repeats(cells, folded):
                count += 1
                yield where, dict.fromkeys(names, "") | dict(zip(names, cells, strict=False))

    return NamedRows(names, filled(), gaps)


def _repeats(cells: list[str], folded: list[str]) -> bool:
    first = header(cells[0].lstrip("\ufeff").strip('"'))
    return first == folded[0] and list(map(header, cells[1:])) == folded[1:]
