"""Reads a table of pictures as a shop or an archive exports it."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from html.parser import HTMLParser
from pathlib import Path
from typing import NamedTuple

from crossground.data.names import fold, header
from crossground.data.splitting.names import split_named
from crossground.data.tabular.cells import image_folder, image_path, portable, split_name
from crossground.data.tabular.embedded import EmbeddedPictures, unwrapped
from crossground.data.tabular.grids import Cells
from crossground.data.tabular.records import no_rows, one_text, open_table, texts_of
from crossground.data.tabular.values import as_text
from crossground.errors import Faults, InputError
from crossground.runtime.progress import progress
from crossground.specs.settings import nearest
from crossground.specs.table_settings import LabelPath, TableSettings

ROLES = ("image", "id", "text", "label", "split", "group")
INLINE_TAGS = frozenset("a abbr b code em font i mark small span strong sub sup u".split())


class Row(NamedTuple):
    """A row of a table of pictures.

    None stands for a column that the table lacks. `columns` has every cell that is filled.

    A row with a list of captions gives one of these for each, and `caption` counts them from 0.
    """

    where: str
    image: str
    path: Path
    id: str | None
    text: str | None
    label: str | None
    split: str | None
    columns: dict[str, str]
    caption: int = 0
    group: str | None = None


def read_catalogue(
    settings: TableSettings, required: Sequence[str], faults: Faults, scratch: Path | None = None
) -> list[Row]:
    """Reads the rows that `settings.where` chooses. Each needs a value in the `required` roles.

    Pictures that the table itself holds are written to `scratch`, or else to the feature store.
    """
    path, named = Path(settings.path).expanduser(), settings.columns.named()
    needed = [name for role in [*required, *named] for name in named.get(role, [role])]
    table = open_table(path, [*needed, *settings.where], faults, settings.encoding, settings.sheet)
    spelling = {header(name): name for name in table.names}
    reader = _RowReader(settings, required, spelling, faults, EmbeddedPictures(scratch))
    choice = _Choice(settings.where, spelling)
    rows: list[Row] = []
    for where, cells in progress(table.rows, f"Reading the rows of {path.name}"):
        try:
            if choice.takes(cells):
                rows += reader.rows(where, cells)
        except InputError:
            raise
        except ValueError as error:
            faults.bad_row(where, str(error))
    if not choice.seen:
        raise no_rows(path, faults)
    if not choice.taken:
        raise InputError(f"{path}: {choice.why_none()}")
    return rows


class _Choice:
    """The rows that have one of the wanted values in each of some columns."""

    def __init__(self, where: Mapping[str, Sequence[str]], spelling: Mapping[str, str]) -> None:
        self.wanted = {
            spelling[header(name)]: set(map(fold, values)) for name, values in where.items()
        }
        self.values: dict[str, set[str]] = {name: set() for name in self.wanted}
        self.seen = self.taken = 0

    def takes(self, cells: Cells) -> bool:
        fits = True
        for name, wanted in self.wanted.items():
            listed = cells[name] if isinstance(cells[name], list) else []
            values = set(map(as_text, [cells[name], *listed]))
            self.values[name] |= values
            fits &= not wanted.isdisjoint(map(fold, values))
        self.seen += 1
        self.taken += fits
        return fits

    def why_none(self) -> str:
        for name, wanted in self.wanted.items():
            if wanted.isdisjoint(map(fold, self.values[name])):
                advice = nearest(min(wanted), sorted(self.values[name])[:12])
                return f"no row has that {name}; {advice}"
        return f"no row has all the values asked for in {', '.join(self.wanted)}"


class _RowReader:
    """Reads rows by role. Its methods raise a ValueError that says what is wrong with one."""

    def __init__(
        self,
        settings: TableSettings,
        required: Sequence[str],
        spelling: Mapping[str, str],
        faults: Faults,
        embedded: EmbeddedPictures,
    ) -> None:
        self.settings = settings
        self.required = required
        self.faults = faults
        self.embedded = embedded
        self.folder = image_folder(Path(settings.path).expanduser(), settings.image_dir)
        named = settings.columns.named()
        self.columns = {
            role: [spelling[header(name)] for name in named.get(role, [role])]
            for role in ROLES
            if role in named or role in spelling
        }
        # A table that is only searched or audited asks for less.
        self.trains = "text" in required or "label" in required
        self.uses_texts = "text" in required or "text" in named

    def rows(self, where: str, cells: Cells) -> Iterator[Row]:
        image, path = self._image(cells)
        texts, label = self._texts(cells), self._label(cells)
        found = {"image": image, "text": texts[0], "label": label}
        if empty := [role for role in self.required if not found[role]]:
            names = (name for role in empty for name in self.columns[role])
            raise ValueError(f"no value for {' or '.join(names)}")
        row_id, split = self._single("id", cells), None
        if self.trains and row_id == "":
            raise ValueError(f"no value for {self.columns['id'][0]}")
        if self.trains and "split" in self.columns:
            split = split_name(self._single("split", cells))
        elif "split" in self.columns:
            split = split_named(as_text(cells[self.columns["split"][0]]))
        group = (self._single("group", cells) or None) if self.trains else None
        shown = ((name, as_text(value)) for name, value in cells.items())
        filled = {name: self._plain(text) for name, text in shown if text}
        for number, text in enumerate(texts):
            yield Row(where, image, path, row_id, text, label, split, filled, number, group)

    def _single(self, role: str, cells: Cells) -> str | None:
        names = self.columns.get(role)
        return one_text(names[0], cells[names[0]]) if names else None

    def _image(self, cells: Cells) -> tuple[str, Path]:
        (column,) = self.columns["image"]
        name, content = unwrapped(cells[column])
        name = one_text(column, name)
        if content:
            return self.embedded.save(name, content)
        return name and portable(name), image_path(self.folder, name)

    def _texts(self, cells: Cells) -> Sequence[str | None]:
        if not (names := self.columns.get("text")):
            return [None]
        if not self.uses_texts:
            return [self._plain(as_text(cells[names[0]]))]
        texts = [list(filter(None, map(self._plain, texts_of(n, cells[n])))) for n in names]
        if len(names) > 1:
            return [_joined(", ".join(of_column) for of_column in texts)]
        return [*texts[0]] or [""]

    def _label(self, cells: Cells) -> str | None:
        if not (names := self.columns.get("label")):
            return None
        labels = texts_of(names[0], cells[names[0]]) or [""]
        if self.settings.label_path:
            return category(labels[0], self.settings.label_path)
        if len(set(map(fold, labels))) == 1:
            return labels[0]
        if "label" in self.required:
            raise ValueError(
                f"'{names[0]}' has several labels, and a row takes one; "
                "keep one, or rename the column to do without classes"
            )
        self.faults.notice(
            f"{self.settings.path}: a row with several labels counts as having none."
        )
        return ""

    def _plain(self, text: str) -> str:
        return plain_text(text) if self.settings.strip_html else text


class _TextOnly(HTMLParser):
    def __init__(self) -> None:
        super().__init__()
        self.pieces: list[str] = []

    def handle_starttag(self, tag: str, attrs: object = None) -> None:
        if tag not in INLINE_TAGS:
            self.pieces.append(" ")

    handle_endtag = handle_starttag

    def handle_data(self, data: str) -> None:
        if self.cdata_elem is None:  # not a script or a style
            self.pieces.append(data)


def plain_text(html: str) -> str:
    if "<" not in html and "&" not in html:
        return html
    parser = _TextOnly()
    parser.feed(html)
    parser.close()
    return " ".join("".join(parser.pieces).split())


def _joined(cells: Iterable[str]) -> str:
    *first, last = [cell for cell in cells if cell] or [""]
    return " ".join([*(f"{cell}." if cell[-1].isalnum() else cell for cell in first), last])


def category(cell: str, path: LabelPath) -> str:
    """Returns the chosen levels of the cell's first path. Levels that it lacks are left out."""
    steps = [step.strip() for step in cell.partition(path.between)[0].split(path.separator)]
    steps = [step for step in steps if step]
    kept = [
        steps[level - 1 if level > 0 else level]
        for level in path.levels
        if abs(level) <= len(steps)
    ]
    return path.separator.join(kept)
