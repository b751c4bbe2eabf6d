"""Makes the audit's page, which has a card for each case that the summary counts."""

from collections.abc import Iterator
from functools import cache
from typing import Any

import pandas as pd

from crossground.errors import InputError
from crossground.reporting.pages.rendering import render, shortened, thumbnail
from crossground.retrieval.audit.findings import KINDS, cases_of, reason, records, summary_lines

# The pictures are inside the page, which must stay small enough to send.
SHOWN, COPIES_SHOWN, SIDE = 200, 6, 220


def audit_page(rows: pd.DataFrame, left_out: list[str], title: str, model: str) -> str:
    picture = cache(_picture)

    def shown_cases(kind: str, cases: list[list[int]]) -> Iterator[dict[str, Any]]:
        wanted = [position for positions in cases for position in positions[:COPIES_SHOWN]]
        cards = {
            position: row | {"picture": picture(row["image"]), "text": shortened(row["text"] or "")}
            for position, row in zip(wanted, records(rows.iloc[wanted]), strict=True)
        }
        for positions in cases:
            shown = [cards[position] for position in positions[:COPIES_SHOWN]]
            yield {"reason": reason(kind, shown[0], len(positions)), "cards": shown}

    sections = []
    for kind, cases in cases_of(rows).items():
        unread = left_out if kind == "problem" else []
        if count := len(cases) + len(unread):
            shown = list(shown_cases(kind, cases[:SHOWN]))
            section = {"kind": kind, "count": count, "cases": shown, "unread": unread[:SHOWN]}
            sections.append(KINDS[kind]._asdict() | section)
    counts = summary_lines(rows, left_out)
    return render("audit.html", False, title=title, model=model, counts=counts, sections=sections)


def _picture(path: str) -> str | None:
    try:
        return thumbnail(path, SIDE)
    except InputError:  # the card says why
        return None
