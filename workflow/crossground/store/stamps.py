"""The format version and the provenance that every stored file carries."""

import json
from pathlib import Path
from typing import Any

from crossground.errors import InputError
from crossground.store.private_paths import without_paths

FORMAT_VERSION = 1
KEY = "crossground"

# Set once by the running job; every file it writes carries a copy.
provenance: dict[str, Any] = {}


def stamp(**notes: Any) -> str:
    """Returns the format version, the provenance and the notes, as JSON.

    A stored file may be sent on, so its provenance names no folder of this machine.
    """
    made = without_paths(provenance)
    return json.dumps({"format_version": FORMAT_VERSION, "provenance": made, **notes})


def parse_stamp(path: str | Path, text: str | bytes | None) -> dict[str, Any]:
    if text is None:
        raise InputError(f"{path}: not a file that crossground wrote")
    notes: dict[str, Any] = json.loads(text)
    if notes["format_version"] > FORMAT_VERSION:
        raise InputError(
            f"{path}: format version {notes['format_version']} needs a newer crossground; "
            f"this one reads up to {FORMAT_VERSION}"
        )
    return notes
