"""Writes a table of text as Markdown or LaTeX."""

import re
from collections.abc import Iterable
from dataclasses import dataclass

import pandas as pd

LATEX = {"\\": r"\textbackslash{}", "~": r"\textasciitilde{}", "^": r"\textasciicircum{}"}
LATEX |= {"±": r"$\pm$", "<": "$<$", ">": "$>$", "|": "$|$", "[": "{[}", "]": "{]}", "*": "{*}"}
LATEX |= {character: f"\\{character}" for character in "&%$#_{}"}


@dataclass
class TextTable:
    """A table for readers. Its first `labels` columns name a row, and the others hold figures."""

    title: str
    note: str
    header: list[str]
    rows: list[list[str]]
    labels: int = 1
    main: bool = True  # the report shows it unfolded

    def markdown(self) -> str:
        def line(cells: Iterable[str]) -> str:
            return "| " + " | ".join(map(_markdown, cells)) + " |"

        rule = "|---" * self.labels + "|---:" * (len(self.header) - self.labels) + "|"
        lines = [line(self.header), rule, *map(line, self.rows)]
        return "\n".join([f"## {_markdown(self.title)}", "", *lines, "", _markdown(self.note), ""])

    def latex(self) -> str:
        def line(cells: Iterable[str]) -> str:
            return " & ".join(map(_latex, cells)) + r" \\"

        columns = "l" * self.labels + "r" * (len(self.header) - self.labels)
        return "\n".join(
            [
                r"\begin{table}\centering",
                rf"\caption{{{_latex(self.title)}. {_latex(self.note)}}}",
                rf"\begin{{tabular}}{{{columns}}}\hline",
                line(self.header) + r" \hline",
                *map(line, self.rows),
                r"\hline\end{tabular}\end{table}",
                "",
            ]
        )


def percent(value: float | None, spread: float | None = None) -> str:
    if value is None or pd.isna(value):
        return ""
    return f"{100 * value:.1f}" + (
        "" if spread is None or pd.isna(spread) else f" ± {100 * spread:.1f}"
    )


def interval(gain: float, low: float, high: float) -> str:
    return f"{100 * gain:+.1f} ({100 * low:+.1f} to {100 * high:+.1f})"


def _markdown(text: str) -> str:
    return re.sub(r"([\\`*_\[\]<|&])", r"\\\1", " ".join(text.split()))


def _latex(text: str) -> str:
    return "".join(LATEX.get(character, character) for character in text)
