"""Splits text into words, the same way everywhere."""

import re

WORD = re.compile(r"[^\W_]+")


def words(text: str) -> list[str]:
    return WORD.findall(text.lower())
