"""Audits a user's table with a pretrained model."""

import numpy as np
import pandas as pd
import pyarrow as pa

from crossground.data.names import fold
from crossground.encoders.stored import text_vectors
from crossground.errors import InputError
from crossground.retrieval.audit.copies import find_originals
from crossground.retrieval.audit.labels import label_doubts
from crossground.retrieval.audit.pairs import mismatch, vagueness
from crossground.serving.index.items import TableItems
from crossground.serving.search.search_model import SearchModel
from crossground.specs.table_settings import TableSettings

AUDIT = pa.schema(
    dict.fromkeys(("id", "place", "image", "text", "label"), pa.string())
    | {"mismatch": pa.float64(), "vagueness": pa.int32(), "duplicate_group": pa.int32()}
    | {"label_doubt": pa.float64(), "likelier_label": pa.string(), "problem": pa.string()}
)


def audit_table(model: SearchModel, settings: TableSettings) -> pd.DataFrame:
    """Every row that names a picture. One that cannot be scored has a `problem`."""
    if model.folder:
        raise InputError(
            f"{model.folder.path}: an audit needs a pretrained model, not a trained one"
        )
    items = TableItems(model, settings)
    items.update()
    rows = pd.DataFrame(
        [
            (
                record.id or record.image,
                record.where,
                str(record.path),
                record.text,
                record.label or None,
            )
            for record in items.all_records
        ],
        columns=AUDIT.names[:5],
    )
    names = items.pictures.listing.names
    ready = np.flatnonzero(items.ready)
    paths = [names[number] for number in ready]
    owners = rows["image"].map({path: n for n, path in enumerate(paths)})
    rows["problem"] = rows["image"].map(items.skipped()).astype(object)
    rows.loc[rows["problem"].isna() & (rows["text"] == ""), "problem"] = "it has no text"
    usable = rows[rows["problem"].isna()]
    if owners[usable.index].nunique() < 2:
        raise InputError(f"{settings.path}: an audit needs two readable pictures that have texts")
    texts = text_vectors(model.texts, list(usable["text"]))
    pictures = items.vectors[ready]
    scores = _scores(texts, pictures, paths, owners[usable.index].to_numpy(int), usable["label"])
    return rows.join(scores)[AUDIT.names]


def _scores(
    texts: np.ndarray, pictures: np.ndarray, paths: list[str], owners: np.ndarray, labels: pd.Series
) -> pd.DataFrame:
    originals = find_originals(pictures, paths)
    groups = originals[owners]
    copied = (np.bincount(originals) > 1)[groups]
    scores = pd.DataFrame(index=labels.index).assign(
        mismatch=mismatch(texts, pictures, owners, originals),
        vagueness=vagueness(texts, pictures, owners, originals),
        duplicate_group=pd.Series(1 + pd.factorize(groups[copied])[0], labels.index[copied]),
        label_doubt=np.nan,
        likelier_label=None,
    )
    known = labels.notna().to_numpy()
    if len(set(folded := [fold(label) for label in labels[known]])) > 1:
        spelling = dict(zip(folded, labels[known], strict=True))
        doubts, likeliest = label_doubts(
            pictures[owners[known]], texts[known], np.array(folded), groups[known]
        )
        scores.loc[known, "label_doubt"] = doubts
        scores.loc[known, "likelier_label"] = [
            None if label == given else spelling[label]
            for label, given in zip(likeliest, folded, strict=True)
        ]
    return scores
