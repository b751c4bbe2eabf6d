"""Reads a data set in whichever format its config names."""

from collections.abc import Iterable, Mapping
from typing import Any

from crossground.datasets.files import Files
from crossground.parts import load_part


def read_dataset(roots: Iterable[str], settings: Mapping[str, Any], form: str = "raw") -> Any:
    reader = load_part("datasets.formats", settings["format"])
    return reader(Files(roots), {**settings, "form": form})
