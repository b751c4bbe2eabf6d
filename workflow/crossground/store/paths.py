"""Paths to store, which stay right when the project's folder (the working directory) moves."""

import os
from pathlib import Path


def from_project(path: str | Path, start: str | Path = ".") -> str:
    """Returns a path from `start` for what lies inside the project, and else an absolute one."""
    real = Path(path).resolve()
    inside = real.is_relative_to(Path.cwd())
    return os.path.relpath(real, Path(start).resolve()) if inside else str(real)
