"""Audits a table or a folder of pictures, as `crossground audit` does."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

import pandas as pd

from crossground.data.pictures.shard_folders import shards_in
from crossground.data.tabular.records import column_names
from crossground.errors import InputError, printable, show_notice
from crossground.reporting.pages.audit import audit_page
from crossground.retrieval.audit.findings import summary_lines
from crossground.serving.auditor import AUDIT, audit_rows
from crossground.serving.index.index import Where
from crossground.serving.review.correction import Correction, corrected_output
from crossground.serving.review.results import SCORES
from crossground.serving.review.review import Review
from crossground.serving.review.source import Source
from crossground.serving.search.search_model import SearchModel
from crossground.serving.search.searcher import Searcher, table_settings
from crossground.specs.table_settings import TableSettings
from crossground.store.guard import Output
from crossground.store.private_paths import without_folders
from crossground.store.tables import write_table


@dataclass(frozen=True, eq=False)
class Audit:
    """What an audit found.

    Attributes:
        rows: One for each photo of the folder, or each row of the table that names a picture.
            `findings` says what is wrong with it; docs/audit.md explains all the columns.
        left_out: For each row or shard that could not be read, its place and the cause.
        correction: The corrected copy, if one was asked for.
    """

    rows: pd.DataFrame
    left_out: list[str]
    correction: Correction | None = None

    def summary(self) -> str:
        """Says in a few lines how many rows are wrong, vague or repeated."""
        return "\n".join(summary_lines(self.rows, self.left_out))


class Auditor:
    """Finds label issues, mismatched and vague captions, repeated rows and near-duplicate pictures.

    Args:
        model: A pretrained dual encoder, as a folder or a Hugging Face name. By default it is the
            one of `Searcher`. It is opened on first use, after the input has been checked.
        device: `auto`, `cpu`, `mps`, `cuda`, or one card such as `cuda:1`.
        feature_store: Where vectors are kept, if not in the default store.

    Example:
        audit = Auditor().audit("pairs.csv", columns={"text": "caption"}, out="audit")
        doubted = audit.rows.query("findings != ''")
    """

    def __init__(
        self,
        model: str | Path | None = None,
        device: str = "auto",
        feature_store: str | Path | None = None,
    ) -> None:
        self._opening = model, device, feature_store

    @cached_property
    def _model(self) -> SearchModel:
        return Searcher(*self._opening).model

    @property
    def name(self) -> str:
        """The name of the model that judges."""
        return self._model.name

    def audit(
        self,
        table: str | Path,
        *,
        out: str | Path | None = None,
        corrected: str | Path | None = None,
        columns: Mapping[str, str | Sequence[str]] | None = None,
        image_dir: str | Path | None = None,
        strip_html: bool = False,
        where: Where | None = None,
        label_levels: Sequence[int] | None = None,
        on_start: Callable[[], object] | None = None,
    ) -> Audit:
        """Checks every row against the others.

        Args:
            table: It has a row for each picture, and may have texts, labels, splits and ids. A
                folder of photos, of class folders or of shards serves too.
            out: A folder for `audit.parquet` and `audit.html`, which `Review` opens. They replace
                only an earlier audit's unedited files. By default nothing is written.
            corrected: A file for a copy of the table with the sure fixes, and with any decisions
                of a review of `out`.
            columns: The table's names for `image`, `text`, `id`, `label` and `split`.
            image_dir: Where the table's paths start, if not beside it.
            strip_html: Whether the table's cells are HTML.
            where: Read only the rows with these values, as in {"shop": "north"}.
            label_levels: For labels such as Men/Tops: the steps to keep, counted from 1 or -1.
            on_start: Is called once the input has been checked, before the long work.
        """
        source = _source(table, dict(columns or {}), image_dir, strip_html, where, label_levels)
        listed, left_out = source.read()  # bad input is refused before any download
        if corrected is not None:
            if out is None:
                raise InputError("a corrected copy needs `out` too, which records what was changed")
            corrected_output(source, Path(corrected).expanduser())
        folder = None if out is None else Path(out).expanduser()
        outputs = folder and _checked_outputs(folder, source.path)
        if on_start:
            on_start()
        rows = audit_rows(self._model, source, listed, left_out)
        if not (folder and outputs):
            return Audit(rows, left_out)
        scores, page = outputs
        with page.writing() as page_file, scores.writing() as scores_file:
            notes = {"model": without_folders(self.name), "source": source.described(folder)}
            write_table(scores_file, rows, AUDIT, **notes)
            page_file.write_text(audit_page(rows, left_out, source.name, self.name), "utf-8")
        correction = None if corrected is None else Review(folder).write(corrected, sure=True)
        return Audit(rows, left_out, correction)


def _source(
    given: str | Path,
    columns: dict[str, str | Sequence[str]],
    image_dir: str | Path | None,
    strip_html: bool,
    where: Where | None,
    label_levels: Sequence[int] | None,
) -> Source:
    label_path = {"levels": list(label_levels)} if label_levels else None

    def settings(named: Mapping[str, str | Sequence[str]]) -> TableSettings:
        if table := table_settings(
            given, named, image_dir, strip_html, where, label_path=label_path
        ):
            return table
        raise InputError("give the table or the folder to audit")

    table = settings(columns)
    if (path := Path(given).expanduser()).is_dir() and not shards_in(path):
        if columns or image_dir or strip_html or where or label_levels:
            raise InputError(f"{path}: is a folder, and the options given are for a table")
        return Source(path)
    if "text" in columns:
        return Source(path, table)
    names = column_names(path, table.columns.named().get("image", ["image"]))
    if "text" in names:  # a column that is named may hold lists of texts
        return Source(path, settings(columns | {"text": "text"}))
    if others := sorted(names - {"", "image", "id", "label", "split", "group"}):
        show_notice(
            f"{path} has no column 'text', so no texts are checked. --column text=NAME names one, "
            f"such as: {printable(', '.join(others[:12]))}."
        )
    return Source(path, table)


def _checked_outputs(folder: Path, table: Path) -> list[Output]:
    """Returns the places of the scores and the page, or refuses them before the work is done."""
    try:
        folder.mkdir(parents=True, exist_ok=True)
    except OSError as error:
        raise InputError(f"{folder}: cannot be made a folder ({error.strerror})") from None
    outputs = [
        Output(folder / name, "move it away, or choose another --out", inputs=[table])
        for name in (SCORES, "audit.html")
    ]
    for output in outputs:
        output.check()
    return outputs
