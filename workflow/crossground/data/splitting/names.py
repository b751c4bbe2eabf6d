"""Reads a split from the name of a folder, a file or a list, or from a cell."""

import re
from functools import lru_cache

WORDS = {
    "train": "train|training|trainval|restval",
    "val": "val|valid|validation|validate|dev",
    "test": "test|testing|eval|evaluation|holdout",
}
# These may follow with nothing between, as in `trainset` and `testimages`.
ENDINGS = "s|set|data|dataset|images?|imgs?|list|split"
WORD = re.compile(r"[A-Z]+(?![a-z])|[A-Z]?[a-z]+")


@lru_cache(maxsize=4096)
def split_named(name: str) -> str | None:
    """Returns `train`, `val` or `test`, if a word of the name says so.

    `seg_train`, `train2017`, `TrainImages` and `instances_train.json` all name `train`.
    `trainval` does too, and `test-dev` names `test`. `contest` and `train_test_split` name none.
    """
    found = {
        split
        for word in WORD.findall(name)
        for split, spellings in WORDS.items()
        if re.fullmatch(f"({spellings})({ENDINGS})?", word, re.IGNORECASE)
    }
    if len(found) == 2:
        found.discard("val")
    return found.pop() if len(found) == 1 else None
