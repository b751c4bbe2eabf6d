"""Puts a large file in a second place, without taking its room twice where that is safe."""

import shutil
import stat
import subprocess
import sys
from pathlib import Path

LARGE_BYTES = 16 << 20
WRITABLE = stat.S_IWUSR | stat.S_IWGRP | stat.S_IWOTH


def place_file(source: Path, target: Path, immutable: bool) -> None:
    """Makes `target` a whole file of its own, which outlives `source` and needs nothing of it.

    A clone shares its blocks only until either side is written, so it is always safe. A hard link
    is one file with two names, so it is only for a source that is `immutable`: one that may be
    deleted or replaced, but is never written again. All else is copied.
    """
    source = source.resolve()
    target.parent.mkdir(parents=True, exist_ok=True)
    is_large = source.stat().st_size >= LARGE_BYTES
    if is_large and (_clone(source, target) or (immutable and _link(source, target))):
        return
    shutil.copyfile(source, target)


def _clone(source: Path, target: Path) -> bool:
    """Tries to clone a file, as Btrfs, XFS and APFS can. Python has no call for it."""
    option = "-c" if sys.platform == "darwin" else "--reflink=always"
    target.touch(exist_ok=False)  # so that it gets a new file's permissions
    try:
        subprocess.run(["cp", option, source, target.absolute()], capture_output=True, check=True)
    except (OSError, subprocess.CalledProcessError):
        target.unlink(missing_ok=True)
        return False
    return True


def _link(source: Path, target: Path) -> bool:
    """Tries to make a hard link.

    The file becomes read-only, since a write through one name would change it under all.
    """
    try:
        target.hardlink_to(source)
        target.chmod(target.stat().st_mode & ~WRITABLE)
    except OSError:  # another file system, one without links, or another user's file
        target.unlink(missing_ok=True)
        return False
    return True
