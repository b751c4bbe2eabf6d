"""Finds installed fonts for a text, in whatever script."""

from contextlib import suppress
from functools import cache
from itertools import groupby

from matplotlib import font_manager


def font_runs(text: str) -> list[tuple[str, str]]:
    """Cuts a text into pieces, each with its font's file. If one font covers all, it is used."""
    if whole := _covering(frozenset(text)):
        return [(text, whole)]
    by_font = groupby(text, lambda character: _covering(frozenset(character)) or _usual())
    return [("".join(run), font) for font, run in by_font]


def font_families(text: str) -> list[str]:
    """Lists the families that a text needs. Matplotlib tries them in turn for each character."""
    found = {_covering(frozenset(character)) for character in set(text) if character.isprintable()}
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
    found = [path for path in font_manager.findSystemFonts() if "color" not in path.lower()]
    styles = ("bold", "italic", "oblique")
    return sorted(found, key=lambda path: (any(style in path.lower() for style in styles), path))


@cache
def _covering(characters: frozenset[str]) -> str | None:
    def covers(path: str) -> bool:
        with suppress(OSError, RuntimeError):
            font = font_manager.get_font(path)
            return bool(font.scalable) and all(
                font.get_char_index(ord(character)) for character in characters
            )
        return False

    return _usual() if covers(_usual()) else next(filter(covers, _installed()), None)
