"""Recognises the files that users point the workflow at."""

import hashlib
import re
from pathlib import Path

HUB_NAME = re.compile(r"\w[\w.-]*/[\w.-]+(@[\w./-]+)?")
SKIPPED = "skipped.txt"  # beside a data set's tables, it lists the rows that were left out
ARCHIVES = (".zip", ".tar", ".tar.gz", ".tgz", ".tar.xz", ".tar.bz2")
IMAGE_SUFFIXES = tuple(
    """.jpg .jpeg .png .heic .heif .hif .webp .avif .jfif .jpe .jif .pjpeg .mpo .gif .bmp .tif
    .tiff .jp2 .ppm .pgm .tga""".split()
)


def is_archive(path: Path) -> bool:
    return path.name.lower().endswith(ARCHIVES) and not path.is_dir()


def slug(text: str) -> str:
    """A file name that is readable, safe in a shell, and different for every text."""
    readable = re.sub(r"[^A-Za-z0-9]+", "-", text.partition("@")[0].rstrip("/").rpartition("/")[2])
    return f"{readable.strip('-')[:40]}-{hashlib.sha256(text.encode()).hexdigest()[:8]}"
