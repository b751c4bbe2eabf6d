"""How a user's table is read, by a run or by a search."""

from typing import Annotated, Any

from pydantic import AfterValidator, BeforeValidator

from crossground.specs.part_settings import Columns, RetrievalData
from crossground.specs.reading_settings import TextFileSettings
from crossground.specs.settings import Settings, Text, Values, setting


def _as_list(given: Any) -> Any:
    return given if isinstance(given, list | tuple) else [given]


def _as_cells(given: Any) -> list[str]:
    return ["" if cell is None else str(cell) for cell in _as_list(given)]


def _not_zero(level: int) -> int:
    if not level:
        raise ValueError("levels count from 1, or from -1 for the last")
    return level


class TableColumns(Columns):
    text: Annotated[Values[Text], BeforeValidator(_as_list)] | None = setting(  # type: ignore[assignment]
        "The text; those of several columns are joined", None
    )

    def named(self) -> dict[str, list[str]]:
        return {
            role: list(_as_list(names))
            for role, names in self.model_dump(exclude_none=True).items()
        }


class LabelPath(Settings):
    levels: Annotated[
        Values[Annotated[int, AfterValidator(_not_zero)]], BeforeValidator(_as_list)
    ] = setting("The levels of the path to keep: 1 is the first, and -1 the last", (-1,))
    separator: Text = setting("The separator between levels", "/")
    between: Text = setting(
        "The separator between several paths in a cell. The first path is used", ","
    )


class KeptColumns(Settings):
    keep_columns: Annotated[tuple[Text, ...], BeforeValidator(_as_list)] = setting(
        "Further columns that the model folder holds, to show and to filter by", ()
    )


class TableSettings(KeptColumns, TextFileSettings, RetrievalData):
    path: Text = setting("CSV, TSV, a workbook, Parquet, JSON, JSON Lines, or a folder of shards")
    sheet: Text | None = setting(
        "A workbook's sheet, if not the first that has the columns",
        None,
        coerce_numbers_to_str=True,
    )
    image_dir: Text | None = setting("Where image paths start, if not beside the table", None)
    columns: TableColumns = setting(
        "Your names for the columns, where they differ from the keys below", TableColumns()
    )
    where: dict[str, Annotated[Values[str], BeforeValidator(_as_cells)]] = setting(
        "Use only the rows with this value, or one of these, in each named column", {}
    )
    strip_html: bool = setting("Whether texts are HTML, whose tags are to be dropped", False)
    label_path: LabelPath | None = setting(
        "How to read a label that is a path, such as `Men/Tops/Tees`", None
    )
