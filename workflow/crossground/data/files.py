"""Finds a data set's files by name, however deep they lie."""

from collections import defaultdict
from collections.abc import Iterable
from pathlib import Path

from crossground.errors import InputError
from crossground.store.walking import walk


class Files:
    """An index of files and folders. Earlier roots win, then shallower paths.

    `scratch` is a folder for what a reader has to take out of a file, such as a table's pictures.
    """

    def __init__(self, roots: Iterable[str | Path], scratch: Path | None = None) -> None:
        self.scratch = scratch
        self.roots = [Path(root) for root in roots]
        self.used: set[Path] = set()
        self._by_name: dict[str, list[str]] = defaultdict(list)
        for root in self.roots:
            for path in sorted(_paths_below(root), key=lambda path: (path.count("/"), path)):
                self._by_name[path.rpartition("/")[2]].append(path)

    def get(self, name: str) -> Path | None:
        """Returns the first file of this name, if any.

        It may have folders, as `subset/train.txt`.
        """
        for path in self._by_name.get(name.rpartition("/")[2], ()):
            if f"/{path}".endswith(f"/{name}"):
                self.used.add(Path(path))
                return Path(path)
        return None

    def find(self, name: str) -> Path:
        if (path := self.get(name)) is None:
            raise InputError(f"{self}: no file named {name}")
        return path

    def ending(self, suffix: str, root: Path) -> list[Path]:
        """Returns every such file below one of the roots, but hidden ones."""
        names = [name for name in self._by_name if name.lower().endswith(suffix) and name[0] != "."]
        found = {Path(path) for name in names for path in self._by_name[name]}
        self.used |= (found := {path for path in found if path.is_relative_to(root)})
        return sorted(found)

    def __str__(self) -> str:
        return ", ".join(map(str, self.roots))


def _paths_below(root: Path) -> Iterable[str]:
    if root.is_file():
        yield root.as_posix()
    for folder in walk(root, is_ignored=lambda entry: entry.name == "__MACOSX"):
        parent = (root / folder.prefix).as_posix()
        yield from (f"{parent}/{entry.name}" for entry in folder.files)
