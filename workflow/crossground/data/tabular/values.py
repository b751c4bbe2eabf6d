"""Turns a cell's value into text. Parquet and JSON cells may hold numbers, lists and objects."""

import ast
import json
import re
import unicodedata
import warnings
from contextlib import suppress
from typing import Any

MAX_CELL_CHARACTERS = 10_000_000
QUOTED = re.compile(r""""(?:[^"\\]|\\.)*+"|'(?:[^'\\]|\\.)*+'""")
WRITTEN_LIST = re.compile(rf"\[\s*(?:(?:{QUOTED.pattern})\s*+,?\s*+)++\]")


def as_text(value: Any) -> str:
    """Returns any value as it is shown. Text stays text, so 007 is not 7."""
    if isinstance(value, str):
        return unicodedata.normalize("NFC", value).strip()
    if value is None or value != value or isinstance(value, bytes):
        return ""
    if isinstance(value, list | tuple | dict):
        inside = value.values() if isinstance(value, dict) else value
        return ", ".join(filter(None, map(as_text, inside)))
    return str(int(value) if isinstance(value, float) and value.is_integer() else value)


def as_texts(value: Any) -> list[str]:
    """Returns the texts of a cell that may hold a list of them; blank ones are left out.

    Raises:
        ValueError: It holds something else. The message says what.
    """
    if isinstance(value, str) and WRITTEN_LIST.fullmatch(value.strip()):
        value = _written_list(value)
    texts = []
    for item in value if isinstance(value, list) else [value]:
        if isinstance(item, list | tuple | dict):
            raise ValueError("holds an object or nested lists, not text")
        text = as_text(item.decode() if isinstance(item, bytes) else item)
        if len(text) > MAX_CELL_CHARACTERS:
            raise ValueError(f"has more than the limit of {MAX_CELL_CHARACTERS:,} characters")
        texts.append(text)
    return list(filter(None, texts))


def _written_list(cell: str) -> list[str] | str:
    """Parses a list of texts as JSON, Python or NumPy writes it into a CSV file."""
    with suppress(ValueError, SyntaxError), warnings.catch_warnings():
        warnings.simplefilter("ignore")  # of unknown escapes
        texts = [
            json.loads(quoted, strict=False) if quoted[0] == '"' else ast.literal_eval(quoted)
            for quoted in QUOTED.findall(cell)
        ]
        "".join(texts).encode()  # half of a surrogate pair could not be stored
        return texts
    return cell
