"""The settings that every reader of a user's own files takes."""

from typing import Annotated

from pydantic import AfterValidator

from crossground.errors import Faults
from crossground.specs.settings import Settings, Text, setting


def _known_encoding(name: str) -> str:
    try:
        b"text".decode(name, "replace")
    except (LookupError, ValueError):
        raise ValueError(f"unknown encoding '{name}'; try utf-8, windows-1251 or gbk") from None
    return name


class RowSettings(Settings):
    skip_bad_rows: bool = setting(
        "[Leave out](own-data.md#bad-rows) the rows that cannot be used, and list them", False
    )

    def faults(self, subject: object) -> Faults:
        return Faults(str(subject), self.skip_bad_rows)


class TextFileSettings(RowSettings):
    encoding: Annotated[Text, AfterValidator(_known_encoding)] | None = setting(
        "The character encoding of the text files, if the detected one is wrong", None
    )
