"""Reads a data set in whichever format its config names."""

from collections.abc import Iterable, Mapping
from typing import Any

from crossground.data.files import Files
from crossground.specs.catalogue import load_part


def read_dataset(roots: Iterable[str], settings: Mapping[str, Any], form: str = "raw") -> Any:
    return read_files(Files(roots), settings, form)


def read_files(files: Files, settings: Mapping[str, Any], form: str) -> Any:
    return load_part("data.formats", settings["format"])(files, {**settings, "form": form})
