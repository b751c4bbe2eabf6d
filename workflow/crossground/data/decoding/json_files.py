"""Reads JSON documents, and JSON that holds rows."""

import json
import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from crossground.data.decoding.compressed import format_suffix
from crossground.data.decoding.text_files import read_text
from crossground.errors import Faults, InputError

MAX_NESTING = 100
TOO_DEEP = f"it is nested more than the limit of {MAX_NESTING} deep"
# What taking a document's values as they should be can raise, when they are not.
MALFORMED = (KeyError, TypeError, ValueError, AttributeError, OverflowError)
# An escaped backslash, a whole surrogate pair, or half of one, as when an emoji was cut in two.
ESCAPE = re.compile(r"\\(?:\\|u[dD][89abAB]\w\w\\u[dD][c-fC-F]\w\w|(u[dD][89a-fA-F]\w\w))")
Rows = Iterator[tuple[str, dict[str, Any]]]


def read_json(path: Path, encoding: str | None, faults: Faults) -> Any:
    text = read_text(path, encoding, faults)
    try:
        return _parse(text)
    except ValueError as error:
        raise _not_json(path, error) from None


def json_rows(path: Path, faults: Faults, encoding: str | None = None) -> Rows:
    """Reads the objects of JSON Lines, or of an array, which may be an object's only one."""
    text = read_text(path, encoding, faults)
    if format_suffix(path) == ".json" or text.lstrip().startswith("["):
        try:
            return _array_rows(path, _parse(text), faults)
        except ValueError as error:
            if getattr(error, "msg", "") != "Extra data":  # which is what JSON Lines looks like
                raise _not_json(path, error) from None
    return _line_rows(path, text, faults)


def what_is_wrong(error: Exception) -> str:
    """Words an error of `MALFORMED` in a user's terms."""
    return f"{error} is missing" if isinstance(error, KeyError) else str(error)


def string(entry: dict[str, Any], key: str) -> str:
    """Returns the value, which must be text that is not blank."""
    if not isinstance(value := entry[key], str) or not value.strip():
        raise ValueError(f"'{key}' is {json.dumps(value, ensure_ascii=False)}, not a text")
    return value


def identifier(entry: dict[str, Any], key: str) -> str:
    """Returns the value, which may be text or a number: 7, 7.0 and "7" are one."""
    value = entry[key]
    if isinstance(value, float) and value.is_integer():
        value = int(value)
    return str(value) if type(value) is int else string(entry, key)


def _parse(text: str) -> Any:
    if "\\ud" in text or "\\uD" in text:
        text = ESCAPE.sub(lambda found: r"\ufffd" if found[1] else found[0], text)
    try:
        content = json.loads(text, strict=False)
    except RecursionError:
        raise ValueError(TOO_DEEP) from None
    if text.count("[") + text.count("{") > MAX_NESTING and _is_too_deep(content):
        raise ValueError(TOO_DEEP)
    return content


def _is_too_deep(content: Any) -> bool:
    level = [content] if isinstance(content, list | dict) else []
    for _ in range(MAX_NESTING):
        inside = (value.values() if isinstance(value, dict) else value for value in level)
        level = [value for values in inside for value in values if type(value) in (list, dict)]
    return bool(level)


def _not_json(path: Path, error: ValueError) -> InputError:
    if isinstance(error, json.JSONDecodeError):
        return InputError(f"{path}, line {error.lineno}: not JSON ({error.msg})")
    return InputError(f"{path}: {error}")


def _array_rows(path: Path, content: Any, faults: Faults) -> Rows:
    if isinstance(content, dict):
        arrays = [value for value in content.values() if isinstance(value, list)]
        wraps = len(arrays) == 1 and arrays[0] and isinstance(arrays[0][0], dict)
        content = arrays[0] if wraps else content
    if not isinstance(content, list):
        keys = f"; its keys are {', '.join(content)[:300]}" if isinstance(content, dict) else ""
        raise InputError(f"{path}: expected an array of objects, or one object a line{keys}")
    for number, row in enumerate(content, 1):
        if isinstance(row, dict):
            yield f"{path}, record {number}", row
        else:
            faults.bad_row(f"{path}, record {number}", "not a JSON object")


def _line_rows(path: Path, text: str, faults: Faults) -> Rows:
    for number, line in enumerate(text.split("\n"), 1):
        if not line.strip():
            continue
        try:
            if not isinstance(row := _parse(line.lstrip("\ufeff")), dict):
                raise ValueError("not a JSON object")
        except ValueError as error:
            cause = f"not JSON ({error.msg})" if isinstance(error, json.JSONDecodeError) else error
            faults.bad_row(f"{path}, line {number}", str(cause), "Write one JSON object a line.")
        else:
            yield f"{path}, line {number}", row
