"""Turns a text file's bytes into text."""

import math
from pathlib import Path

import charset_normalizer

from crossground.errors import Faults, InputError

# Left free, charset-normalizer takes French for Windows-1250.
UNICODE, WESTERN = ["utf_8", "utf_16"], "cp1252"
REMEDY = "set `encoding`, or save the file as UTF-8"
REPLACEMENT, SHOWN = "\ufffd", 200


def read_text(path: str | Path, encoding: str | None = None, faults: Faults | None = None) -> str:
    """With any line ending. A file that may have been misread gets a notice in `faults`."""
    try:
        content = Path(path).read_bytes()
    except OSError as error:
        raise InputError(f"{path}: {error.strerror}") from None
    used = encoding or _encoding_of(content)
    text = content.decode(used, "replace") if used else ""
    if not used or "\0" in text:
        raise InputError(f"{path}: not text in {encoding or 'UTF-8 or Windows-1252'}; {REMEDY}")
    text = text.removeprefix("\ufeff").replace("\r\n", "\n").replace("\r", "\n")
    faults = faults or Faults(path)
    if not encoding and used == WESTERN:
        place = next(at for at, character in enumerate(text) if not character.isascii())
        faults.notice(
            f"{path} is not UTF-8, so it was read as Windows-1252. If this looks wrong, {REMEDY}. "
            + _line_at(text, place),
            "were read as Windows-1252",
        )
    elif encoding and REPLACEMENT in text:
        faults.notice(
            f"{path} has bytes that are not {encoding}; each was read as {REPLACEMENT}. "
            + _line_at(text, text.index(REPLACEMENT)),
            f"have bytes that are not {encoding}",
        )
    return text


def read_lines(
    path: str | Path, encoding: str | None = None, faults: Faults | None = None
) -> list[tuple[int, str]]:
    """The lines that are not blank, stripped, each with its 1-based number."""
    lines = enumerate(read_text(path, encoding, faults).split("\n"), 1)
    return [(number, line.strip()) for number, line in lines if line.strip()]


def _encoding_of(content: bytes) -> str | None:
    # Valid Unicode is Unicode, however odd it looks and whatever the file says of itself.
    matches = charset_normalizer.from_bytes(
        content, cp_isolation=[*UNICODE, WESTERN], threshold=math.inf, preemptive_behaviour=False
    )
    return min((own.encoding for own in matches), key=WESTERN.__eq__, default=None)


def _line_at(text: str, place: int) -> str:
    start = max(text.rfind("\n", 0, place) + 1, place - SHOWN // 2)
    number = text.count("\n", 0, place) + 1
    return f"Line {number} reads: " + text[start : start + SHOWN].partition("\n")[0]
