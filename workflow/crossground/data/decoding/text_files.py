"""Turns a text file's bytes into text."""

import re
from itertools import islice
from pathlib import Path

from crossground.data.decoding.compressed import read_bytes
from crossground.errors import Faults, InputError

UNICODE = ("utf-8", "utf-16", "utf-16-le", "utf-16-be", "utf-32")
# What Excel writes. With the Baltic and Vietnamese ones, chardet misreads Western tables.
CODE_PAGES = (*(f"cp{n}" for n in range(1250, 1257)), "cp874", "cp932", "cp949", "cp950", "gb18030")
# Digits, spaces and most punctuation lie below @, and no code page's letter has such a byte.
NON_ASCII_WORD = re.compile(rb"(?<![@-\xff])[@-\x7f]*+[\x80-\xff][@-\xff]*")
JUDGED_WORDS = 20_000
ODDS: dict[str | None, float] = {"cp1252": 2}  # a few accents fit many; this is the commonest
REMEDY = "set `encoding`, or save the file as UTF-8"
REPLACEMENT, SHOWN = "\ufffd", 200


def read_text(path: str | Path, encoding: str | None = None, faults: Faults | None = None) -> str:
    """Reads a text file with any line ending. One that may be misread gets a notice in `faults`."""
    content = read_bytes(Path(path))
    used = encoding or _encoding_of(content)
    try:
        text = _unified(content.decode(used, "replace" if encoding else "strict"))
    except UnicodeDecodeError as error:
        place = len(_unified(content[: error.start].decode(used, "replace")))
        raise InputError(
            f"{path} has bytes that are not {used}; correct them, or {REMEDY}. "
            + _line_at(_unified(content.decode(used, "replace")), place)
        ) from None
    if "\0" in text:
        raise InputError(f"{path}: not text in {used}; {REMEDY}")
    faults = faults or Faults(path)
    if not encoding and used not in UNICODE:
        place = next((at for at, character in enumerate(text) if not character.isascii()), 0)
        faults.notice(
            f"{path} is not UTF-8, and was read as {used}. If this looks wrong, {REMEDY}. "
            + _line_at(text, place),
            f"were read as {used}",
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
    """Returns the lines that are not blank, stripped, each with its 1-based number."""
    lines = enumerate(read_text(path, encoding, faults).split("\n"), 1)
    return [(number, line.strip()) for number, line in lines if line.strip()]


def _encoding_of(content: bytes) -> str:
    if b"\0" not in content:
        # Paths, numbers and English words would outvote the few words that tell code pages apart.
        words = () if content.isascii() else NON_ASCII_WORD.finditer(content)
        content = b" ".join(dict.fromkeys(word[0] for word in islice(words, JUDGED_WORDS)))
        if _is_mostly_utf8(content):
            return "utf-8"
    import chardet  # slow to import

    guesses = chardet.detect_all(
        content, ignore_threshold=True, include_encodings=UNICODE + CODE_PAGES, compat_names=False
    )
    best = max(guesses, key=lambda guess: guess["confidence"] * ODDS.get(guess["encoding"], 1))
    return best["encoding"] or "utf-8"


def _is_mostly_utf8(content: bytes) -> bool:
    """Tells whether the bytes are UTF-8, but for a few stray ones.

    For one stray byte, chardet would name a code page, which garbles all the other letters.
    """
    valid = content.decode("utf-8", "ignore")
    return len(content) - len(valid.encode()) <= len(valid) - len(valid.encode("ascii", "ignore"))


def _unified(text: str) -> str:
    return text.removeprefix("\ufeff").replace("\r\n", "\n").replace("\r", "\n")


def _line_at(text: str, place: int) -> str:
    start = max(text.rfind("\n", 0, place) + 1, place - SHOWN // 2)
    number = text.count("\n", 0, place) + 1
    return f"Line {number} reads: " + text[start : start + SHOWN].partition("\n")[0]
