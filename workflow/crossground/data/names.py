"""The forms in which users' names are compared."""

import unicodedata
from functools import lru_cache


def fold(name: str) -> str:
    """For labels and values: no case, no stray spaces."""
    return " ".join(unicodedata.normalize("NFC", name).casefold().split())


@lru_cache(maxsize=4096)
def header(name: str) -> str:
    """For the names of columns, where an underscore counts as a space."""
    return fold(name.replace("_", " "))
