"""What was audited: a folder or a table, as rows whose keys outlast the audit."""

import os
from collections import Counter
from collections.abc import Hashable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Self

from crossground.data.pictures.photos import list_photos
from crossground.data.tabular.catalogue import Row, read_catalogue
from crossground.data.tabular.copying import copy_suffix
from crossground.errors import Faults, InputError
from crossground.serving.index.class_folders import labels_and_splits
from crossground.serving.index.items import FolderItems, TableItems, TableRows
from crossground.serving.search.search_model import SearchModel
from crossground.specs.table_settings import TableSettings
from crossground.store.digests import digest


@dataclass(frozen=True)
class Source:
    """A table with the settings that read it, or else a folder of photos or of classes."""

    path: Path
    table: TableSettings | None = None

    def read(self) -> tuple[list[Row], list[str]]:
        """Returns a row for each row or photo, and the place and cause of each that gives none."""
        if self.table:
            faults = Faults(self.path)
            return read_catalogue(self.table, ["image"], faults), faults.messages
        found = list_photos(str(self.path))
        if not found.names:
            raise InputError(f"{self.path}: holds no photos")
        rows = [
            Row(name, name, self.path / name, None, None, label, split, {})
            for name, (label, split) in zip(
                found.names, labels_and_splits(found.names), strict=True
            )
        ]
        return rows, [f"{name}: {cause}" for name, cause in found.skipped.items()]

    def items(
        self, model: SearchModel, rows: list[Row], left_out: list[str]
    ) -> FolderItems | TableItems:
        """Returns the pictures for encoding, given what `read` returned."""
        if self.table:
            return TableItems(model, self.table, TableRows(rows, left_out))
        return FolderItems(model, self.path)

    @property
    def name(self) -> str:
        return self.path.name if self.table else self.path.resolve().name

    @property
    def copy_suffix(self) -> str:
        return copy_suffix(self.path) if self.table else ".csv"

    def described(self, folder: Path) -> dict[str, Any]:
        """Returns JSON values from which `described_in` finds it again.

        Relative paths are kept from the results' `folder`, so that a project can be moved whole.
        """
        table = self.table and self.table.model_dump(mode="json", exclude_defaults=True)
        start = os.path.relpath(Path.cwd().resolve(), folder.resolve())
        return {"start": start, "path": str(self.path), "table": table}

    @classmethod
    def described_in(cls, described: dict[str, Any], folder: Path) -> tuple[Self, Path]:
        """Returns the source, and the folder from which the results' relative paths start."""
        start = (folder.resolve() / described["start"]).resolve()
        path = start / Path(described["path"]).expanduser()
        if (table := described["table"]) is None:
            return cls(path), start
        moved = {"path": str(path)}
        if table.get("image_dir"):
            moved["image_dir"] = str(start / Path(table["image_dir"]).expanduser())
        return cls(path, TableSettings.model_validate(table | moved)), start


def row_keys(contents: Sequence[Hashable]) -> list[str]:
    """Names rows by what they hold, so that a decision follows its row when a table is reordered.

    Equal rows are told apart by their order and their number. Once one of them is gone, what was
    decided for it cannot fall on another.
    """
    totals, seen, keys = Counter(contents), Counter[Hashable](), []
    for content in contents:
        seen[content] += 1
        keys.append(digest(content, seen[content], totals[content]))
    return keys


def audit_keys(rows: Sequence[Row]) -> list[str]:
    """A decision about a row's text or label lapses when the table has another."""
    return row_keys([(row.id, row.image, row.text, row.label, row.split) for row in rows])


def prediction_keys(rows: Sequence[Row]) -> list[str]:
    """A decision about a photo's class holds whatever a later model says."""
    return row_keys([(row.id, row.image) for row in rows])
