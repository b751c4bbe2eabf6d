"""Makes the audit's page of the worst cases."""

from functools import cache
from typing import Any

import pandas as pd

from crossground.reporting.pages.rendering import render, shortened, thumbnail

SHOWN, COPIES_SHOWN = 48, 6
SUSPECT = 8  # a mismatch that few right pairs reach


def audit_counts(rows: pd.DataFrame) -> list[str]:
    """Says in a few lines what the audit found."""
    copies = rows.dropna(subset="duplicate_group")
    groups = copies["duplicate_group"].nunique()
    lines = [
        f"{len(rows):,} pairs.",
        f"{(rows['mismatch'] > SUSPECT).sum():,} texts probably belong to another picture.",
        f"{(rows['vagueness'] > 0).sum():,} texts fit another picture as well as their own.",
        f"{copies['image'].nunique():,} pictures are near-duplicates (groups: {groups:,}).",
    ]
    if rows["label_doubt"].notna().any():
        lines.append(f"{rows['likelier_label'].notna().sum():,} labels have a likelier one.")
    if count := rows["problem"].notna().sum():
        lines.append(f"{count:,} rows could not be scored.")
    return lines


def audit_page(rows: pd.DataFrame, table: str, model: str) -> str:
    picture = cache(lambda path: thumbnail(path, 220))

    def cards(shown: pd.DataFrame) -> list[dict[str, Any]]:
        records = shown.astype(object).where(shown.notna(), None).to_dict("records")
        return [
            row | {"picture": picture(row["image"]), "text": shortened(row["text"])}
            for row in records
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
            (int(number), cards(group[:COPIES_SHOWN]), len(group))
            for number, group in groups[:SHOWN]
        ],
        problems=rows.dropna(subset="problem")[:SHOWN].to_dict("records"),
    )
