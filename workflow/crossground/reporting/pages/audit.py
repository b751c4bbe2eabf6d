"""The audit's page of the worst cases."""

from functools import cache
from typing import Any

import pandas as pd

from crossground.reporting.pages.rendering import render, thumbnail

SHOWN, COPIES_SHOWN, TEXT_LENGTH = 48, 6, 300
SUSPECT = 8  # a mismatch that few right pairs reach


def audit_counts(rows: pd.DataFrame) -> list[str]:
    """A few lines that say what was found."""
    copies = rows.dropna(subset="duplicate_group")
    lines = [f"{len(rows):,} pairs."]
    lines.append(
        f"{(rows['vagueness'] > 0).sum():,} texts fit another picture as well as their own."
    )
    lines.insert(
        1, f"{(rows['mismatch'] > SUSPECT).sum():,} texts probably belong to another picture."
    )
    groups = copies["duplicate_group"].nunique()
    lines.append(
        f"{copies['image'].nunique():,} pictures are near-duplicates (groups: {groups:,})."
    )
    if rows["label_doubt"].notna().any():
        lines.append(f"{rows['likelier_label'].notna().sum():,} labels have a likelier one.")
    if count := rows["problem"].notna().sum():
        lines.append(f"{count:,} rows could not be scored.")
    return lines


def audit_page(rows: pd.DataFrame, table: str, model: str) -> str:
    picture = cache(lambda path: thumbnail(path, 220))

    def cards(own: pd.DataFrame) -> list[dict[str, Any]]:
        records = own.astype(object).where(own.notna(), None).to_dict("records")
        return [
            row | {"picture": picture(row["image"]), "text": _cut(row["text"])} for row in records
        ]

    scored = rows[rows["problem"].isna()]
    worst = scored.nlargest(min(SHOWN, max(len(scored) // 10, 4)), "mismatch")
    vague = scored[scored["vagueness"] > 0].drop(worst.index, errors="ignore")
    doubted = scored.dropna(subset="likelier_label").nlargest(SHOWN, "label_doubt")
    groups = list(scored.drop_duplicates("image").groupby("duplicate_group"))
    return render(
        "audit.html",
        generated=False,
        table=table,
        model=model,
        counts=audit_counts(rows),
        mismatched=cards(worst),
        vague=cards(vague.nlargest(SHOWN, "vagueness")),
        doubted=cards(doubted) if scored["label_doubt"].notna().any() else None,
        copies=[
            (int(n), cards(own[:COPIES_SHOWN]), own["image"].size) for n, own in groups[:SHOWN]
        ],
        problems=rows.dropna(subset="problem")[:SHOWN].to_dict("records"),
    )


def _cut(text: str) -> str:
    return text[:TEXT_LENGTH] + " …" * (len(text) > TEXT_LENGTH)
