"""Finds installed fonts for a text, in whatever script."""

from contextlib import suppress
from functools import cache
from itertools import groupby

from matplotlib import font_manager


def font_runs(text: str) -> list[tuple[str, str]]:
    """Pieces of the text, each with a font's file. One font is used if it covers them all."""
    if whole := _covering(frozenset(text)):
        return [(text, whole)]
    by_font = groupby(text, lambda character: _covering(frozenset(character)) or _usual())
    return [("".join(own), font) for font, own in by_font]


def font_families(text: str) -> list[str]:
    """For Matplotlib, which takes each character from the first of these that has it."""
    found = {_covering(frozenset(own)) for own in set(text) if own.isprintable()}
    return list(dict.fromkeys(map(_family, [_usual(), *sorted(filter(None, found))])))


@cache
def _family(path: str) -> str:
    font_manager.fontManager.addfont(path)  # it may be newer than Matplotlib's own list
    return str(font_manager.get_font(path).family_name)


def _usual() -> str:
    return str(font_manager.findfont("DejaVu Sans"))  # Matplotlib brings it


@cache
def _installed() -> list[str]:
    # Upright text faces first. Colour emoji fonts have one fixed size, so they cannot be used.
    found = [own for own in font_manager.findSystemFonts() if "color" not in own.lower()]
    return sorted(
        found, key=lambda own: (any(w in own.lower() for w in ("bold", "italic", "oblique")), own)
    )


@cache
def _covering(characters: frozenset[str]) -> str | None:
    def covers(path: str) -> bool:
        with suppress(OSError, RuntimeError):
            font = font_manager.get_font(path)
            return bool(font.scalable) and all(font.get_char_index(ord(own)) for own in characters)
        return False

    return _usual() if covers(_usual()) else next(filter(covers, _installed()), None)
