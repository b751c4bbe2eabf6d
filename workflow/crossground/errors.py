"""Errors that the user, not the program, has to fix."""

from pathlib import Path


class InputError(ValueError):
    """Bad data or settings. The message names the file and the cause."""


class Faults:
    """Collects every fault in a data set, so that one run reports them all."""

    def __init__(self, subject: str | Path) -> None:
        self.subject = subject
        self.messages: list[str] = []

    def add(self, where: str | Path, cause: str) -> None:
        self.messages.append(f"{where}: {cause}")

    def raise_any(self) -> None:
        if self.messages:
            count = f"{len(self.messages)} problem{'s' * (len(self.messages) > 1)}"
            raise InputError("\n  ".join([f"{self.subject} has {count}:", *self.messages]))
