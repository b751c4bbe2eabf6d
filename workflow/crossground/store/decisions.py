"""Keeps what a user decides in a review, as a log that only grows."""

import json
import os
import threading
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from datetime import UTC, datetime
from pathlib import Path
from typing import Any

from crossground.errors import InputError

FIRST_LINE = b'{"crossground": "decisions", "format_version": 1}\n'


class ConflictError(InputError):
    """A decision that rests on what another tab or process has changed since."""


class DecisionLog:
    """A mapping from keys to JSON values, in which every change is a step that can be undone.

    The file is JSON Lines with a step on each line, and is made by the first step. A step is on
    disk when `record` returns. Any number of threads and processes may share the file, and each
    call sees what the others have added.

    Example:
        log = DecisionLog(Path("audit/decisions.jsonl"))
        step = log.record({"row 7": {"label": "cat"}})
        log.undo(step)
    """

    def __init__(self, path: Path) -> None:
        from filelock import FileLock  # slow to import

        self.path = path
        self._threads = threading.RLock()
        self._processes = FileLock(path.with_name(f".{path.name}.lock"), thread_local=False)
        self._forget()

    def current(self) -> dict[str, Any]:
        """Returns each key's latest value."""
        with self._threads:
            self._catch_up()
            changes = self._steps.values()
            latest = {key: value for step in changes for key, value in step.items()}
            return {key: value for key, value in latest.items() if value is not None}

    def version(self, key: str) -> int:
        """Returns the number of the step that gave a key its value, or 0 if none has."""
        with self._threads:
            self._catch_up()
            return max((step for step, changes in self._steps.items() if key in changes), default=0)

    @contextmanager
    def locked(self) -> Iterator[None]:
        """Keeps other writers out, for a step that depends on the `current` values."""
        try:
            with self._threads, self._processes:
                yield
        except OSError as error:
            raise InputError(f"{self.path}: cannot be written ({error.strerror})") from None

    def record(self, changes: Mapping[str, Any], versions: Mapping[str, int] | None = None) -> int:
        """Sets some keys in one step, and returns its number. The value None removes a key.

        Raises:
            ConflictError: A key no longer has the version that `versions` gives it.
        """
        with self.locked():
            self._catch_up()
            for key, version in (versions or {}).items():
                if self.version(key) != version:
                    raise ConflictError(f"{key} has been changed elsewhere; look at it again")
            self._append({"step": self._last_step + 1, "changes": dict(changes)})
            return self._last_step

    def undo(self, step: int | None = None) -> list[str]:
        """Takes back a step, by default the latest that still holds, and returns its keys."""
        with self.locked():
            self._catch_up()
            step = max(self._steps, default=0) if step is None else step
            keys = list(self._steps.get(step, ()))
            if step in self._steps:
                self._append({"undo": step})
            return keys

    def _forget(self) -> None:
        self._steps: dict[int, dict[str, Any]] = {}
        self._last_step = 0
        self._read = b""

    def _content(self) -> bytes:
        try:
            content = self.path.read_bytes()
        except FileNotFoundError:
            return b""
        except OSError as error:
            raise InputError(f"{self.path}: cannot be read ({error.strerror})") from None
        # The first line may have been cut short by a kill, or given another ending by an editor.
        if not FIRST_LINE.startswith(content[: len(FIRST_LINE) - 1]):
            raise InputError(f"{self.path}: is not a log of decisions; move it away")
        return content

    def _catch_up(self) -> None:
        """Reads the lines that are new. A last line with no end is not a step yet."""
        content = self._content()
        if not content.startswith(self._read):
            self._forget()
        number = self._read.count(b"\n")
        for line in content[len(self._read) :].split(b"\n")[:-1]:
            number += 1
            try:
                if number > 1 and line.strip():
                    self._apply(json.loads(line))
            except (ValueError, TypeError, KeyError):
                self._forget()
                raise InputError(
                    f"{self.path}, line {number}: is damaged; correct or delete that line"
                ) from None
        self._read = content[: content.rfind(b"\n") + 1]
        if _is_entry(last := content[len(self._read) :]) and self._read:  # an editor left no end
            self._apply(json.loads(last))

    def _apply(self, entry: dict[str, Any]) -> None:
        if "undo" in entry:
            self._steps.pop(entry["undo"], None)
        else:
            self._steps[entry["step"]] = dict(entry["changes"])
            self._last_step = max(self._last_step, entry["step"])

    def _append(self, entry: dict[str, Any]) -> None:
        time = datetime.now(UTC).isoformat(timespec="seconds")
        line = json.dumps({"time": time} | entry).encode() + b"\n"
        with self.path.open("ab+") as file:
            file.seek(len(self._read))
            if self._read and _is_entry(file.read()):
                line = b"\n" + line
            else:
                file.truncate(len(self._read))  # what a writer that was killed left of its line
            file.write(line if self._read else FIRST_LINE + line)
            file.flush()
            os.fsync(file.fileno())
        self._catch_up()


def _is_entry(line: bytes) -> bool:
    try:
        entry = json.loads(line)
    except ValueError:
        return False
    return isinstance(entry, dict) and ("undo" in entry or {"step", "changes"} <= entry.keys())
