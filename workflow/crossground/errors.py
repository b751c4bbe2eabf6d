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

    def error(self) -> InputError:
        count = f"{len(self.messages)} problem{'s' * (len(self.messages) > 1)}"
        return InputError("\n  ".join([f"{self.subject} has {count}:", *self.messages]))

    def raise_any(self) -> None:
        if self.messages:
            raise self.error()


def printable(text: str) -> str:
    """With nothing that a terminal would act on."""
    return "".join(own if own.isprintable() else " " if own.isspace() else "?" for own in text)
