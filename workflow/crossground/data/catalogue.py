"""Reads a table of pictures as a shop or an archive exports it."""

from collections.abc import Iterable, Mapping, Sequence
from html.parser import HTMLParser
from pathlib import Path
from typing import NamedTuple

from crossground.data.cells import image_folder, image_path, portable, split_name
from crossground.data.names import fold, header
from crossground.data.records import read_cells
from crossground.errors import Faults, InputError
from crossground.specs.settings import nearest
from crossground.specs.table_settings import LabelPath, TableSettings

INLINE_TAGS = frozenset("a abbr b code em font i mark small span strong sub sup u".split())


class Row(NamedTuple):
    """None stands for a column that the table lacks. `columns` has every cell that is filled."""

    where: str
    image: str
    path: Path
    id: str | None
    text: str | None
    label: str | None
    split: str | None
    columns: dict[str, str]


def read_catalogue(settings: TableSettings, required: Sequence[str], faults: Faults) -> list[Row]:
    """The rows that `settings.where` chooses. Each must have a value in the `required` roles."""
    path, named = Path(settings.path).expanduser(), settings.columns.named()
    roles = {role: named.get(role, [role]) for role in ("image", "id", "text", "label", "split")}
    needed = [name for role in dict.fromkeys([*required, *named]) for name in roles[role]]
    folder, rows, chosen = image_folder(path, settings.image_dir), [], 0
    wanted = {header(name): {fold(value) for value in own} for name, own in settings.where.items()}
    table = read_cells(path, [*needed, *settings.where], faults)
    for where, cells in table:
        by_name = {header(name): cell for name, cell in cells.items()}
        if any(fold(by_name[name]) not in own for name, own in wanted.items()):
            continue
        chosen, found = chosen + 1, dict[str, str]()
        for role, names in roles.items():
            if header(names[0]) in by_name:
                own = [by_name[header(name)] for name in names]
                found[role] = _joined(
                    map(plain_text, own) if settings.strip_html and role == "text" else own
                )
        if settings.label_path and "label" in found:
            found["label"] = _category(found["label"], settings.label_path)
        if empty := [" or ".join(roles[role]) for role in required if not found[role]]:
            faults.add(where, f"no value for {' or '.join(empty)}")
            continue
        image, label = portable(found["image"]), found.get("label")
        split = (
            split_name(found["split"], where, faults)
            if found.get("split") is not None and "text" in required
            else None
        )
        filled = {k: plain_text(v) if settings.strip_html else v for k, v in cells.items() if v}
        rows.append(
            Row(
                where,
                image,
                image_path(folder, image),
                found.get("id"),
                found.get("text"),
                label,
                split,
                filled,
            )
        )
    if not chosen:
        raise InputError(f"{path}: {_why_none(settings.where, [cells for _, cells in table])}")
    return rows


def _why_none(where: Mapping[str, Sequence[str]], table: list[dict[str, str]]) -> str:
    for name, values in where.items():
        cells = {cell for row in table for key, cell in row.items() if header(key) == header(name)}
        if not set(map(fold, cells)) & set(map(fold, values)):
            return f"no row has that {name}; {nearest(values[0], sorted(cells)[:12])}"
    return f"no row has all the values asked for in {', '.join(where)}"


class _TextOnly(HTMLParser):
    def __init__(self) -> None:
        super().__init__()
        self.pieces: list[str] = []

    def handle_starttag(self, tag: str, attrs: object = None) -> None:
        self.pieces.append(" " * (tag not in INLINE_TAGS))

    handle_endtag = handle_starttag

    def handle_data(self, data: str) -> None:
        self.pieces.append(data * (self.cdata_elem is None))  # not a script or a style


def plain_text(html: str) -> str:
    if "<" not in html and "&" not in html:
        return html
    parser = _TextOnly()
    parser.feed(html)
    parser.close()
    return " ".join("".join(parser.pieces).split())


def _joined(cells: Iterable[str]) -> str:
    *first, last = [cell for cell in cells if cell] or [""]
    return " ".join([*(cell + "." * cell[-1].isalnum() for cell in first), last])


def _category(cell: str, path: LabelPath) -> str:
    """Of the cell's first path. Levels that it lacks are left out."""
    steps = [step.strip() for step in cell.partition(path.between)[0].split(path.separator)]
    steps = [step for step in steps if step]
    kept = [steps[level - (level > 0)] for level in path.levels if abs(level) <= len(steps)]
    return path.separator.join(kept)
