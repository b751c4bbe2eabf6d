"""Audits a user's table or folder with a pretrained model."""

from collections.abc import Sequence
from functools import partial

import numpy as np
import pandas as pd
import pyarrow as pa

from crossground.data.class_names import wordings
from crossground.data.names import fold, header
from crossground.data.pictures.picture_files import picture_status
from crossground.data.splitting.copies import picture_copies
from crossground.data.tabular.catalogue import Row
from crossground.encoders.stored import text_vectors
from crossground.errors import InputError
from crossground.numerics.lengths import unit
from crossground.retrieval.audit.verdicts import judge_rows
from crossground.runtime.progress import progress
from crossground.serving.review.source import Source, audit_keys
from crossground.serving.search.search_model import SearchModel
from crossground.store.digests import digest

AUDIT = pa.schema(
    dict.fromkeys(("id", "place", "image", "text", "label", "split"), pa.string())
    | {"findings": pa.string(), "fix": pa.string(), "mismatch": pa.float64()}
    | {"vagueness": pa.int32(), "duplicate_group": pa.int32(), "repeats": pa.string()}
    | {"label_doubt": pa.float64()}
    | dict.fromkeys(("likelier_label", "problem", "key"), pa.string())
)
ROW_NUMBERS = ("", "unnamed: 0", "index")  # the columns in which pandas leaves its own


def audit_rows(
    model: SearchModel, source: Source, listed: list[Row], left_out: list[str]
) -> pd.DataFrame:
    """Encodes and judges the rows of a source. One that a run would refuse has a `problem`."""
    if model.folder:
        raise InputError(
            f"{model.folder.path}: an audit needs a pretrained model, not a trained one"
        )
    items = source.items(model, listed, left_out)
    items.update()
    files, skipped = items.files(), items.skipped()
    if len(ready := np.flatnonzero(items.ready)) < 2:
        raise InputError(f"{source.path}: an audit needs two readable pictures")
    # The last place, -1, serves the rows whose picture is unread.
    originals, sizes = np.full(len(files) + 1, -1), np.zeros(len(files) + 1, int)
    originals[ready] = ready[picture_copies([files[number] for number in ready])]
    sizes[ready] = [picture_status(files[number]).st_size for number in ready]
    numbers = {files[number]: number for number in ready.tolist()}
    pictures = np.array([numbers.get(str(row.path), -1) for row in listed])
    causes = [
        None if picture >= 0 else skipped.get(str(row.path)) or skipped.get(row.image, "it is gone")
        for row, picture in zip(listed, pictures, strict=True)
    ]
    rows = _frame(listed, source).assign(
        picture=pictures, original=originals[pictures], size=sizes[pictures]
    )
    rows["problem"] = pd.Series(causes, dtype=object).fillna(_lacking(rows, source))
    encode = partial(text_vectors, model.texts)
    judged = judge_rows(rows, items.vectors, encode, partial(name_vectors, model))
    return judged[AUDIT.names]


def name_vectors(model: SearchModel, names: Sequence[str]) -> np.ndarray:
    texts = [text for name in names for text in wordings(name)]
    vectors = unit(text_vectors(model.texts, texts))
    return np.asarray(vectors.reshape(len(names), -1, vectors.shape[1]).mean(axis=1))


def _frame(rows: list[Row], source: Source) -> pd.DataFrame:
    named = source.table.columns.named() if source.table else {}
    roles = ("id", "image", "split", "label", "text")
    apart = {*ROW_NUMBERS, *(header(name) for role in roles for name in named.get(role, [role]))}

    def cells(row: Row) -> str:
        others = {name: cell for name, cell in row.columns.items() if header(name) not in apart}
        return digest(row.text, fold(row.label or ""), others)

    return pd.DataFrame(
        {
            "id": [row.id or row.image for row in rows],
            "place": [row.where for row in rows],
            "image": [str(row.path) for row in rows],
            "text": pd.Series([row.text for row in rows], dtype=str),
            "label": pd.Series([row.label or None for row in rows], dtype=str),
            "split": pd.Series([row.split for row in rows], dtype=str),
            "cells": list(map(cells, progress(rows, "Looking for repeated rows"))),
            "key": audit_keys(rows),
        }
    )


def _lacking(rows: pd.DataFrame, source: Source) -> pd.Series:
    """Says what a run would miss in a row, though the others have it."""
    lacking = pd.Series(None, rows.index, object)
    if (rows["text"].fillna("") != "").any():
        lacking[rows["text"] == ""] = "it has no text"
    if not source.table:
        for column, folder in (("split", "split's"), ("label", "class's")):
            if rows[column].notna().mean() >= 0.5:
                lacking[rows[column].isna()] = f"it is in no {folder} folder"
    return lacking
