"""Seeded damage to a file's bytes, for the readers' property tests."""

import os
import re

ROUNDS = int(os.environ.get("CROSSGROUND_FUZZ_ROUNDS", 15))
VALUE = re.compile(rb'"[^"]*"|\[[^\[\]]*\]|-?[\d.]+')
ODD_VALUES = [
    *b'null true [] {} [[]] [null] {"a":1} "" -1 0 0.5 1e999 NaN 1e12 "\\ud83d" "\\u0000"'.split(),
    b"9" * 5000,
    b'"' + b"a" * 5000 + b'"',
    b"[" * 3000 + b"]" * 3000,
]


def damaged(content, rng):
    at = rng.randrange(len(content))
    how = rng.choice(["cut", "flip", "insert", "remove", "value", "value", "value"])
    if how == "value" and (values := list(VALUE.finditer(content))):
        found = rng.choice(values)
        return content[: found.start()] + rng.choice(ODD_VALUES) + content[found.end() :]
    if how == "cut":
        return content[:at]
    if how == "remove":
        return content[:at] + content[at + rng.randint(1, 20) :]
    new = bytes([rng.choice([*b'",;\t\n\0<>[{\\', rng.randrange(256)])])
    return content[:at] + new + content[at + (how == "flip") :]
