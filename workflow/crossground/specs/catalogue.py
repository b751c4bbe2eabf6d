"""Finds an exchangeable part (a matcher, an encoder, a solver, a format) by its config name."""

import importlib
from typing import Any

from crossground.errors import InputError


def load_part(package: str, name: str) -> Any:
    """The `PART` of module `crossground.<package>.<name>`.

    There is no registry to edit, so adding a part invalidates no existing result.
    """
    module = f"crossground.{package}.{name}"
    try:
        return importlib.import_module(module).PART
    except ModuleNotFoundError as error:
        if error.name != module:
            raise
        raise InputError(f"there is no part named '{name}' in crossground.{package}") from None
