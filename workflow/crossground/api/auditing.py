"""Audits a table of pictures and texts, as `crossground audit` does."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

import pandas as pd

from crossground.data.tabular.catalogue import read_catalogue
from crossground.errors import Faults, InputError
from crossground.reporting.pages.audit import audit_counts, audit_page
from crossground.serving.auditor import AUDIT, audit_table
from crossground.serving.index.index import Where
from crossground.serving.search.search_model import SearchModel
from crossground.serving.search.searcher import Searcher, table_settings
from crossground.store.guard import Output
from crossground.store.private_paths import without_folders
from crossground.store.tables import write_table


@dataclass(frozen=True, eq=False)
class Audit:
    """What an audit found.

    Attributes:
        rows: One for each row of the table that names a picture. The columns are `id`, `place`,
            `image`, `text`, `label`, `mismatch`, `vagueness`, `duplicate_group`, `label_doubt`,
            `likelier_label` and `problem`; docs/audit.md explains them.
        left_out: For each row that could not be read at all, its place and the cause.
    """

    rows: pd.DataFrame
    left_out: list[str]

    def summary(self) -> str:
        """Says in a few lines how many pairs are wrong, vague or repeated."""
        return "\n".join(audit_counts(self.rows))


class Auditor:
    """Finds mismatched and vague captions, near-duplicate pictures and label issues in a table.

    Args:
        model: A pretrained dual encoder, as a folder or a Hugging Face name. By default it is the
            one of `Searcher`. It is opened on first use, after the table has been checked.
        device: `auto`, `cpu`, `mps`, `cuda`, or one card such as `cuda:1`.
        feature_store: Where vectors are kept, if not in the default store.

    Example:
        audit = Auditor().audit("pairs.csv", columns={"text": "caption"}, out="audit")
        worst = audit.rows.nlargest(20, "mismatch")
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
        columns: Mapping[str, str | Sequence[str]] | None = None,
        image_dir: str | Path | None = None,
        strip_html: bool = False,
        where: Where | None = None,
        label_levels: Sequence[int] | None = None,
    ) -> Audit:
        """Scores every pair of a table against the others.

        Args:
            table: It has a row for each picture and text, and may have ids and labels.
            out: A folder for `audit.parquet` and `audit.html`, the page of the worst cases. They
                replace only an earlier audit's unedited files. By default nothing is written.
            columns: The table's names for `image`, `text`, `id` and `label`, where they differ.
            image_dir: Where the table's paths start, if not beside it.
            strip_html: Whether the table's cells are HTML.
            where: Read only the rows with these values, as in {"shop": "north"}.
            label_levels: For labels such as Men/Tops: the steps to keep, counted from 1 or -1.
        """
        columns = {"text": "text", **(columns or {})}
        label_path = {"levels": list(label_levels)} if label_levels else None
        settings = table_settings(
            table, columns, image_dir, strip_html, where, label_path=label_path
        )
        if settings is None:
            raise InputError("give the table to audit")
        table = Path(table).expanduser()
        faults = Faults(table)
        read_catalogue(settings, ["image"], faults)  # before any download
        outputs = None if out is None else _checked_outputs(Path(out), table)
        rows = audit_table(self._model, settings)
        if outputs:
            scores, page = outputs
            with page.writing() as page_file, scores.writing() as scores_file:
                write_table(scores_file, rows, AUDIT, model=without_folders(self.name))
                page_file.write_text(audit_page(rows, table.name, self.name), encoding="utf-8")
        return Audit(rows, faults.messages)


def _checked_outputs(folder: Path, table: Path) -> list[Output]:
    """Returns the places of the scores and the page, or refuses them before the work is done."""
    try:
        folder.mkdir(parents=True, exist_ok=True)
    except OSError as error:
        raise InputError(f"{folder}: cannot be made a folder ({error.strerror})") from None
    outputs = [
        Output(folder / name, "move it away, or choose another --out", inputs=[table])
        for name in ("audit.parquet", "audit.html")
    ]
    for output in outputs:
        output.check()
    return outputs
