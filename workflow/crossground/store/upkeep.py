"""Lists and prunes the feature store. It touches only folders that describe themselves as ours."""

import json
import shutil
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

import safetensors

from crossground.store.arrays import array_notes
from crossground.store.atomic import SCRATCH, is_abandoned
from crossground.store.namespace import DESCRIPTION, UNREADABLE, packs_in


class Holding(NamedTuple):
    """One namespace. `used` is when a job last asked it for something."""

    folder: Path
    model: str
    holds: str
    precision: str
    used: float

    def size(self) -> int:
        return sum(path.stat().st_size for path in self.folder.iterdir())

    def entries(self) -> int:
        keys = set()
        for pack in packs_in(self.folder):
            with suppress(*UNREADABLE):
                keys.update(array_notes(pack)["ids"])
        return len(keys)

    def damaged(self) -> list[Path]:
        return [pack for pack in packs_in(self.folder) if _is_damaged(pack)]

    def remove(self) -> int:
        """Returns the bytes freed."""
        size = self.size()
        shutil.rmtree(self.folder)
        return size

    def tidy(self) -> int:
        """Removes unreadable packs and what killed jobs left; returns the bytes freed."""
        waste = list(filter(is_abandoned, self.folder.glob(f"{SCRATCH}*")))
        waste += self.damaged()
        size = sum(path.stat().st_size for path in waste)
        for path in waste:
            path.unlink()
        return size


def holdings(store: Path) -> Iterator[Holding]:
    for path in sorted(store.glob(f"*-*-{'[0-9a-f]' * 16}/{DESCRIPTION}")):
        role, kind = path.parent.name.split("-")[:2]
        described = {}
        with suppress(OSError, ValueError):
            described = json.loads(path.read_bytes())
        model, holds = described.get("label", kind), described.get("holds", role)
        precision = described.get("precision") or ""
        yield Holding(path.parent, model, holds, precision, path.stat().st_mtime)


def _is_damaged(pack: Path) -> bool:
    """One that we may not read, or that a later release wrote, is not."""
    try:
        with safetensors.safe_open(pack, "numpy"):
            return False
    except OSError:
        return False
    except safetensors.SafetensorError:
        return True
