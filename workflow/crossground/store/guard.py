"""Decides whether an output may replace what is in its place.

A hidden record beside each output lists the files that we wrote, with their digests. Any other
file there, and any of those that has changed since, is the user's.
"""

import json
import os
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import contextmanager, suppress
from pathlib import Path, PurePosixPath

from crossground.errors import InputError
from crossground.store.atomic import flush, scratch_for, write_text
from crossground.store.digests import file_digest

ITSELF = "."  # the name, in a record, of an output that is one file


class Output:
    """A file or a folder that we write among a user's files.

    Args:
        path: Where it goes.
        remedy: What a refusal advises.
        inputs: The files that it is made from. They are never replaced, even if we wrote them.
        shared: Whether a user's other files may lie in the folder. They stay there.
        is_ours: Tells the files that we wrote, by their path in the folder, if there is no record.
    """

    def __init__(
        self,
        path: Path,
        remedy: str,
        *,
        inputs: Iterable[Path] = (),
        shared: bool = False,
        is_ours: Callable[[str], bool] = lambda name: False,
    ) -> None:
        if path.name in ("", ".."):
            raise InputError(f"{path}: the output needs a name of its own; {remedy}")
        self.path = path
        self.remedy = remedy
        self.inputs = list(inputs)
        self.shared = shared
        self.is_ours = is_ours
        self.record = path.with_name(f".{path.name}.written")

    def check(self) -> None:
        """Refuses now what `writing` would refuse after the work."""
        self._replaceable({})

    @contextmanager
    def writing(self, last: str = ITSELF) -> Iterator[Path]:
        """Yields a scratch path that takes the output's place. The file `last` arrives last."""
        # A linked folder may lie on another disk.
        with scratch_for(self.path.resolve() if self.path.is_dir() else self.path) as scratch:
            yield scratch
            new = {name: _mark(scratch / name) for name in _files(scratch)}
            old = self._replaceable(new)
            if scratch.is_file():
                flush(scratch)
            # If the move is cut short, both the old files and the new must be known as ours.
            self._note(old, new)
            for name in old.keys() - new.keys():
                self._delete(name)
            for folder, _, _ in os.walk(scratch):
                (self.path / Path(folder).relative_to(scratch)).mkdir(exist_ok=True)
            for name in sorted(new, key=last.__eq__):
                (scratch / name).replace(self.path / name)
            self._note(new)

    def _replaceable(self, new: Mapping[str, str]) -> dict[str, str]:
        """Returns the marks of the files that may go, and refuses if another is in the way of
        `new`.
        """
        if any(path.exists() and _same(path, self.path) for path in self.inputs):
            raise InputError(f"{self.path}: the output would replace its own input; {self.remedy}")
        folders = {str(folder) for name in new for folder in PurePosixPath(name).parents}
        for name in new:
            path = self.path / name
            if path.is_dir() and (name == ITSELF or not path.is_symlink()):
                raise InputError(f"{path}: is a folder; {self.remedy}")
        recorded, ours = self._recorded(), {}
        for name in _files(self.path):
            path = self.path / name
            if recorded is None and self.is_ours(name):
                ours[name] = _mark(path)
                continue
            # To replace a file by its equal loses nothing.
            known = [*(recorded or {}).get(name, []), *([new[name]] if name in new else [])]
            if known and (mark := _mark(path)) in known:
                ours[name] = mark
            elif name in new or name in folders or not self._may_stay(name):
                cause = "crossground did not write this file"
                if name in (recorded or {}):
                    cause = "this file has changed since crossground wrote it"
                raise InputError(f"{path}: {cause}, so it is not replaced; {self.remedy}")
        return ours

    def _may_stay(self, name: str) -> bool:
        """Tells whether a file that is not ours may remain in the output's folder.

        A file manager leaves hidden files in any folder that it shows.
        """
        return name != ITSELF and (self.shared or PurePosixPath(name).name.startswith("."))

    def _recorded(self) -> dict[str, list[str]] | None:
        with suppress(OSError, ValueError, TypeError):
            return dict(json.loads(self.record.read_bytes()))
        return None

    def _note(self, *editions: Mapping[str, str]) -> None:
        marks: dict[str, list[str]] = {}
        for edition in editions:
            for name, mark in edition.items():
                marks.setdefault(name, []).append(mark)
        write_text(self.record, json.dumps(marks))

    def _delete(self, name: str) -> None:
        """Deletes the file, and the folders that it leaves empty."""
        (self.path / name).unlink()
        with suppress(OSError):
            for folder in PurePosixPath(name).parents[:-1]:
                (self.path / folder).rmdir()


def _files(path: Path) -> list[str]:
    """Lists all below a path but the folders. A link inside is listed and not followed."""
    if not path.is_dir():
        return [ITSELF] if os.path.lexists(path) else []
    entries = (
        Path(parent, name) for parent, folders, files in os.walk(path) for name in folders + files
    )
    return sorted(
        entry.relative_to(path).as_posix()
        for entry in entries
        if entry.is_symlink() or not entry.is_dir()
    )


def _mark(path: Path) -> str:
    if path.is_symlink():
        return f"link to {path.readlink()}"
    return file_digest(path) if path.is_file() else "no regular file"


def _same(existing: Path, other: Path) -> bool:
    return other.exists() and existing.samefile(other)
