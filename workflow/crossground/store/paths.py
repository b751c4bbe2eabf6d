"""Paths to store, which stay right when the project's folder (the working directory) moves."""

import os
from pathlib import Path


def from_project(path: str | Path, start: str | Path = ".") -> str:
    """Relative to `start` for what lies inside the project, and absolute for all else."""
    real = Path(path).resolve()
    inside = real.is_relative_to(Path.cwd())
    return os.path.relpath(real, Path(start).resolve()) if inside else str(real)
