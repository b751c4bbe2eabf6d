"""The forms in which users' names are compared."""

import unicodedata
from collections import defaultdict
from collections.abc import Iterable
from functools import lru_cache

from crossground.errors import EXAMPLES, Faults, counted


def fold(name: str) -> str:
    """Returns a label or value in the form that is compared: without case or stray spaces."""
    return " ".join(unicodedata.normalize("NFC", name).casefold().split())


@lru_cache(maxsize=4096)
def header(name: str) -> str:
    """Folds a column's name, in which an underscore counts as a space."""
    return fold(name.replace("_", " "))


def notice_lookalikes(classes: Iterable[str | None], faults: Faults) -> None:
    """Gives a notice of classes such as `t-shirt` and `T shirt`, which stay apart."""
    spellings = defaultdict(list)
    for name in sorted(filter(None, set(classes))):
        bare = "".join(c for c in fold(name) if unicodedata.category(c)[0] not in "PZ")
        if any(map(str.isalpha, bare)):  # 1.5 is not 15
            spellings[bare].append(f"'{name}'")
    alike = [" and ".join(names) for names in spellings.values() if len(names) > 1]
    if len(alike) > EXAMPLES:
        alike[EXAMPLES:] = [counted(len(alike) - EXAMPLES, "more such set")]
    if alike:
        faults.notice(
            f"{faults.subject} has classes that differ only by punctuation, spaces or case: "
            f"{'; '.join(alike)}. They count as different classes unless you spell them alike."
        )
