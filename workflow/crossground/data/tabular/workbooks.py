"""Reads a sheet of an Excel or OpenDocument workbook."""

from collections.abc import Sequence
from pathlib import Path

from python_calamine import CalamineSheet, CalamineWorkbook, SheetTypeEnum, SheetVisibleEnum

from crossground.data.tabular.grids import (
    TITLE_LINES,
    NamedRows,
    likeness,
    named_rows,
    require_columns,
    require_distinct,
)
from crossground.data.tabular.values import as_text
from crossground.errors import Faults, InputError
from crossground.specs.settings import unknown

Grid = list[list[str]]


def read_workbook(
    path: Path,
    sheet: str | None,
    needed: Sequence[str],
    faults: Faults,
    optional: Sequence[str] = (),
) -> NamedRows:
    """Reads the `sheet`, or else the first visible one that has the needed columns."""
    grids, sought = _grids(path, sheet), [*needed, *optional]
    heads = {
        name: max(enumerate(grid[:TITLE_LINES], 1), key=lambda row: likeness(row[1], sought))
        for name, grid in grids.items()
        if grid
    }
    if not heads:
        raise InputError(f"{path}: has no rows")
    found = {name: likeness(cells, sought)[0] for name, (_, cells) in heads.items()}
    chosen, *others = (name for name in found if found[name] == max(found.values()))
    number, names = heads[chosen]
    place = f"{path}, sheet {chosen}"
    require_columns(place, needed, names)
    require_distinct(f"{place}, row {number}", names)
    if others:
        faults.notice(
            f"{path}: only the sheet {chosen} was read, and not {', '.join(others)}. "
            "`sheet` chooses another."
        )
    rows = enumerate(grids[chosen][number:], number + 1)
    return named_rows(names, ((f"{place}, row {n}", cells) for n, cells in rows), faults, "")


def _grids(path: Path, sheet: str | None) -> dict[str, Grid]:
    try:
        with CalamineWorkbook.from_path(path) as book:
            sheets = [
                listed for listed in book.sheets_metadata if listed.typ == SheetTypeEnum.WorkSheet
            ]
            grids = {
                listed.name: _grid(book.get_sheet_by_name(listed.name))
                for listed in sheets
                if listed.name == sheet
                or (not sheet and listed.visible == SheetVisibleEnum.Visible)
            }
    except Exception as error:  # each of its formats has errors of its own
        raise InputError(f"{path}: not a readable workbook ({error})") from None
    if sheet and not grids:
        raise InputError(f"{path}: {unknown('sheet', sheet, [listed.name for listed in sheets])}")
    return grids


def _grid(sheet: CalamineSheet) -> Grid:
    """Returns a sheet's cells as text. One that is merged down several rows holds for each."""
    grid = [list(map(as_text, row)) for row in sheet.to_python(skip_empty_area=False)]
    for (top, left), (bottom, _) in sheet.merged_cell_ranges or ():
        for row in grid[top + 1 : bottom + 1]:
            row[left : left + 1] = grid[top][left : left + 1]
    return grid
