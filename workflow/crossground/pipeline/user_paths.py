"""Paths in which Snakemake would read a `{wildcard}` or a `<variable>`, and cannot escape it."""

import re

from crossground.errors import InputError

PLACEHOLDER = re.compile(r"[{}<>]")


def fit_for_outputs(path: str, setting: str) -> str:
    """Outputs are patterns, so nothing can spare them."""
    if PLACEHOLDER.search(path):
        raise InputError(
            f"{path}: Snakemake cannot write to a path with braces or angle brackets "
            f"(set as {setting}). Use another name, or a link."
        )
    return path


def check_workflow_folder(folder: str) -> None:
    if re.search("[{}]", folder):
        raise InputError(
            f"{folder}: Snakemake cannot run a workflow from a folder with braces in its path. "
            "Rename the folder, or install crossground elsewhere."
        )
