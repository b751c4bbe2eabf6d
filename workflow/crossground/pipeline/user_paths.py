"""Gives Snakemake a user's path as it is. It has no escape for `{wildcard}` or `<variable>`."""

import re
from typing import Any

from crossground.errors import InputError

PLACEHOLDER = re.compile(r"[{}<>]")


class UserPaths:
    """`io` is the module `snakemake.io`, and `pathvars` Snakemake's class `Pathvars`."""

    def __init__(self, io: Any, pathvars: Any) -> None:
        self.io = io
        self.pathvars = pathvars
        self.verbatim: set[str] = set()

    def as_input(self, path: str) -> str:
        """Its time does not count, and nothing in it is filled in."""
        if PLACEHOLDER.search(path):
            if not self.verbatim:
                self._spare_verbatim_paths()
            self.verbatim.add(path)
        marked: str = self.io.ancient(path)
        return marked

    def _spare_verbatim_paths(self) -> None:
        fill_wildcards = self.io.apply_wildcards
        fill_variables = self.pathvars.apply
        self.io.apply_wildcards = lambda path, wildcards: (
            path if str(path) in self.verbatim else fill_wildcards(path, wildcards)
        )
        self.pathvars.apply = lambda variables, path: (
            path if str(path) in self.verbatim else fill_variables(variables, path)
        )


def fit_for_outputs(path: str, setting: str) -> str:
    """Outputs are patterns, so nothing can spare them."""
    if PLACEHOLDER.search(path):
        raise InputError(
            f"{path}: Snakemake cannot write to a path with braces or angle brackets "
            f"(set as {setting}). Use another name, or a link."
        )
    return path
