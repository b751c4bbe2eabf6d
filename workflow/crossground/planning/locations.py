"""Recognises and fingerprints the files that users point the workflow at."""

import hashlib
import os
import re
from collections.abc import Iterable
from functools import cache
from pathlib import Path

ARCHIVES = (".zip", ".tar", ".tar.gz", ".tgz", ".tar.xz", ".tar.bz2")
IMAGE_SUFFIXES = (".jpg", ".jpeg", ".png", ".gif", ".bmp", ".tif", ".tiff", ".webp", ".avif")


def is_archive(path: Path) -> bool:
    return path.name.lower().endswith(ARCHIVES) and not path.is_dir()


def slug(text: str) -> str:
    """A file name that is readable, safe in a shell, and different for every text."""
    readable = re.sub(r"[^A-Za-z0-9]+", "-", text.partition("@")[0].rstrip("/").rpartition("/")[2])
    return f"{readable.strip('-')[:40]}-{hashlib.sha256(text.encode()).hexdigest()[:8]}"


@cache
def folder_fingerprint(folder: Path, suffixes: tuple[str, ...], skip: Iterable[Path] = ()) -> str:
    """A hash of the names, sizes and times of the files below `folder` with these suffixes.

    Snakemake looks at a folder's own time, which misses a file changed in place.
    """
    digest, seen = hashlib.sha256(), {path.resolve() for path in skip}
    for parent, children, names in os.walk(folder, followlinks=True):
        if (real := Path(parent).resolve()) in seen:
            children.clear()
            continue
        seen.add(real)
        children[:] = sorted(child for child in children if not child.startswith("."))
        for name in sorted(names):
            if name.lower().endswith(suffixes) and (path := Path(parent, name)).exists():
                status = path.stat()
                digest.update(os.fsencode(f"{path} {status.st_size} {status.st_mtime_ns}\n"))
    return digest.hexdigest()[:16]
