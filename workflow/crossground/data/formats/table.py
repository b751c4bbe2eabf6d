"""A user's table of image path and text, with an optional label, id and split."""

from pathlib import Path

from crossground.data.files import Files
from crossground.data.samples import tables_from_rows
from crossground.data.tables import RetrievalTables
from crossground.data.tabular.catalogue import read_catalogue
from crossground.data.tabular.records import column_names
from crossground.specs.parts import FormatPart
from crossground.specs.table_settings import TableSettings


class TableData(TableSettings):
    def has_classes(self) -> bool:
        needed = self.columns.named().get("image", ["image"])
        return bool(self.columns.label) or "label" in column_names(
            Path(self.path).expanduser(), needed, self.encoding, self.sheet
        )


def read_manifest(files: Files, settings: TableData) -> RetrievalTables:
    faults = settings.faults(settings.path)
    required = ["image", "text", "label"] if settings.labelled else ["image", "text"]
    return tables_from_rows(read_catalogue(settings, required, faults, files.scratch), faults)


PART = FormatPart(
    name="table",
    code="read_manifest",
    label="Your table",
    summary="[A row for each text](own-data.md), with its image.",
    settings=TableData,
    place=4,
)
