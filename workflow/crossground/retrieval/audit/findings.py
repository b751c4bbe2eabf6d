"""Turns an audit's rows into the cases that its summary counts and its pages show."""

from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from crossground.data.pictures.shard_folders import of_whole_shards
from crossground.errors import counted


class Kind(NamedTuple):
    """One kind of finding.

    Attributes:
        one, many: What the summary counts.
        score: The column that puts the worst case first, if any does.
    """

    title: str
    advice: str
    one: str
    many: str
    score: str | None = None


KINDS = {
    "label": Kind(
        "Labels in doubt",
        "The picture looks more like another class, judging by the other pictures and by the "
        "class names.",
        "label is probably wrong",
        "labels are probably wrong",
        "label_doubt",
    ),
    "mismatch": Kind(
        "Texts that do not fit",
        "The text fits its picture no better than it fits one drawn at random.",
        "text may belong to another picture",
        "texts may belong to another picture",
        "mismatch",
    ),
    "leak": Kind(
        "Copies in two splits",
        "A model would be tested on a picture that it has seen. Keep one copy.",
        "picture lies in two splits",
        "pictures lie in two splits",
    ),
    "copies": Kind(
        "Near-duplicates",
        "The files show one picture, perhaps resized, trimmed, turned or mirrored.",
        "picture has copies in other files",
        "pictures have copies in other files",
    ),
    "repeat": Kind(
        "Repeated rows",
        "All the cells, apart from the id, are those of an earlier row.",
        "row repeats an earlier one",
        "rows repeat an earlier one",
    ),
    "problem": Kind(
        "Rows that cannot be used",
        "A run would refuse these, so the corrected copy leaves them out.",
        "row cannot be used",
        "rows cannot be used",
    ),
    "vague": Kind(
        "Vague texts",
        "The text may be true, but it fits many other pictures as well as its own.",
        "text is vague",
        "texts are vague",
        "vagueness",
    ),
}
OF_GROUPS = ("leak", "copies")


def cases_of(rows: pd.DataFrame) -> dict[str, list[list[int]]]:
    """Returns the cases of each kind, worst first, as positions in `rows`.

    A case is one row, or a row for each copy in a group.
    """
    flagged = rows.reset_index(drop=True).query("findings != ''")
    cases = {}
    for name, kind in KINDS.items():
        found = flagged[flagged["findings"].str.contains(name, regex=False)]
        if name in OF_GROUPS:
            copies = found.drop_duplicates(["image", "split"])
            groups = copies.groupby("duplicate_group").indices.values()
            positions = copies.index.to_numpy()
            cases[name] = sorted((positions[group].tolist() for group in groups), key=len)[::-1]
        else:
            order = np.argsort(-found[kind.score].to_numpy(), stable=True) if kind.score else None
            cases[name] = [[row] for row in (found.index if order is None else found.index[order])]
    return cases


def reason(kind: str, row: Mapping[str, Any], copies: int) -> str:
    """Says in a few words why a case is shown. `row` is its first, of so many `copies`."""
    if kind == "label":
        return f"{row['label']} → {row['likelier_label']}"
    if kind == "mismatch":
        return f"Mismatch {row['mismatch']:.1f}"
    if kind == "vague":
        return f"Fits {counted(int(row['vagueness']), 'other picture')} as well"
    if kind == "repeat":
        return f"Repeats {row['repeats'].rpartition(', ')[2]}"
    if kind in OF_GROUPS:
        return f"{copies} copies" + (", in two splits" if kind == "leak" else "")
    return str(row["problem"])


def summary_lines(rows: pd.DataFrame, left_out: list[str]) -> list[str]:
    """Counts the cases of each check that was made. `left_out` says what could not be read."""
    counts = {name: len(cases) for name, cases in cases_of(rows).items()}
    shards = len(of_whole_shards(left_out))
    counts["problem"] += len(left_out) - shards
    has_texts = rows["mismatch"].notna().any()
    checked = {"label": rows["label_doubt"].notna().any(), "leak": rows["split"].nunique() > 1}
    checked |= {"mismatch": has_texts, "vague": has_texts, "copies": not counts["leak"]}
    size = counted(len(rows), "pair" if rows["text"].notna().any() else "picture")
    lost = f" {counted(shards, 'shard')} could not be read whole, so samples are missing."
    return [f"{size}.{lost if shards else ''}"] + [
        f"{counted(counts[name], kind.one, kind.many)}."
        for name, kind in KINDS.items()
        if counts[name] or checked.get(name)
    ]


def records(rows: pd.DataFrame) -> list[dict[str, Any]]:
    """Returns rows as plain values, with None for a missing one."""
    return list(rows.astype(object).where(rows.notna(), None).to_dict("records"))
