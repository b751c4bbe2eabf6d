"""Errors that the user, not the program, has to fix."""

import re
import sys
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator
from functools import cache
from pathlib import Path

EXAMPLES = 3
NOTICE = "Notice: "
MESSAGE_LENGTH = 1000  # a cause may quote a cell of any size


class InputError(ValueError):
    """Bad data or settings. The message names the file and the cause."""


class FaultsError(InputError):
    """The faults of a data set.

    Its message has a few examples of each cause, and `messages` has them all.
    """

    messages: list[str]


class Faults:
    """Collects every fault in a data set, so that one run reports them all.

    Args:
        skip: Whether bad rows are left out. None where the user has no such choice.

    Attributes:
        messages: The faults that stop the run.
        skipped: The rows that were left out, each with its cause.
        notices: What was read, but perhaps not as the user meant it.
        checked: The pictures, or the rows of features, that were looked at, be they good or bad.
    """

    def __init__(self, subject: str | Path, skip: bool | None = None) -> None:
        self.subject = subject
        self.skip = skip
        self.messages: list[str] = []
        self.skipped: list[str] = []
        self.notices: list[str] = []
        self.checked: set[object] = set()
        self._remedies: dict[str, str] = {}
        self._advised: Counter[str] = Counter()
        self._skippable = 0
        self._noticed: Counter[str] = Counter()

    def add(self, where: str | Path, cause: str, remedy: str = "") -> None:
        """Records a fault. Those with one remedy are shown as a group."""
        self.messages.append(self._message(where, cause, remedy))

    def bad_row(self, where: str | Path, cause: str, remedy: str = "") -> None:
        """Records a fault that spoils only its row, which must not be used if `skip` is set."""
        (self.skipped if self.skip else self.messages).append(self._message(where, cause, remedy))
        self._skippable += 1

    def would_show(self, remedy: str) -> bool:
        """Tells whether the next fault with this remedy is among an error's examples."""
        return self._advised[remedy] < EXAMPLES

    def notice(self, text: str, kind: str = "") -> None:
        """Shows a notice at once, since it may explain a fault.

        Only the first few of a `kind` show.
        """
        self._noticed[kind or text] += 1
        count = self._noticed[kind or text]
        if kind and count == EXAMPLES + 1:
            text = f"More files {kind}; they are not named here."
        if count <= (EXAMPLES + 1 if kind else 1):
            self.notices.append(printable(_cut(text)))
            show_notice(self.notices[-1])

    def error(self) -> InputError:
        lines = [f"{self.subject} has {counted(len(self.messages), 'problem')}:"]
        lines += self._grouped(self.messages)
        if self.skipped:
            lines.append(f"That is after leaving out {counted(len(self.skipped), 'bad row')}:")
            lines += self._grouped(self.skipped)
        elif self.skip is False and self._skippable == len(self.messages) < len(self.checked):
            # With fewer bad rows than pictures, some picture is sure to be left.
            lines.append("To go on without such rows, set skip_bad_rows: true for the data set.")
        error = FaultsError("\n  ".join(map(printable, lines)))
        error.messages = list(map(printable, self.messages + self.skipped))
        return error

    def raise_any(self) -> None:
        if self.messages:
            raise self.error()

    def _message(self, where: str | Path, cause: str, remedy: str) -> str:
        message = f"{where}: {_cut(cause)}"
        self._remedies[message] = remedy
        self._advised[remedy] += 1
        return message

    def _grouped(self, messages: Iterable[str]) -> Iterator[str]:
        groups = defaultdict(list)
        for message in messages:
            remedy = self._remedies.get(message, "")
            groups[remedy or re.sub(r"\d+", "", message.rpartition(": ")[2])].append(message)
        for first, *others in groups.values():
            remedy = self._remedies.get(first, "")
            if not others:
                yield f"{first}. {remedy}" if remedy else first
                continue
            yield f"{1 + len(others):,} of one kind. {remedy}".strip()
            yield from (f"  {message}" for message in [first, *others[: EXAMPLES - 1]])
            if len(others) >= EXAMPLES:
                yield f"  and {1 + len(others) - EXAMPLES:,} more"


@cache  # a command may read one file twice
def show_notice(text: str) -> None:
    print(NOTICE + text, file=sys.stderr)


def counted(count: int, noun: str, plural: str = "") -> str:
    return f"{count:,} {noun if count == 1 else plural or noun + 's'}"


def printable(text: str) -> str:
    """Returns the text with nothing that a terminal would act on."""
    if text.isprintable():
        return text
    return "".join(
        letter if letter.isprintable() else " " if letter.isspace() else "?" for letter in text
    )


def _cut(text: str) -> str:
    half = MESSAGE_LENGTH // 2
    return text if len(text) <= MESSAGE_LENGTH else f"{text[:half]} ... {text[-half:]}"
