"""Finds parts: ours in their folders, and other packages' through their entry points."""

from collections.abc import Mapping
from functools import cache
from importlib.util import find_spec
from pathlib import Path
from typing import Any, Literal, get_args, overload

from crossground.errors import InputError
from crossground.specs.home import PACKAGE
from crossground.specs.parts import (
    EncoderPart,
    FormatPart,
    LocalizerPart,
    MatcherPart,
    Part,
    RerankerPart,
    Role,
)
from crossground.specs.records import read_record
from crossground.specs.settings import unknown

ENTRY_POINTS = "crossground.parts"
ROLES: tuple[Role, ...] = get_args(Role)
FOLDERS: dict[str, str] = {
    "formats": "data.formats",
    **{str(role): f"encoders.{role}" for role in ROLES},
    "localizer": "localization.models",
    "matchers": "retrieval.matchers",
    "rerankers": "retrieval.rerankers",
    "solvers": "localization.solvers",
}


@overload
def find_part(group: Literal["matchers"], name: str) -> MatcherPart: ...
@overload
def find_part(group: Literal["rerankers"], name: str) -> RerankerPart: ...
@overload
def find_part(group: Literal["localizer"], name: str) -> LocalizerPart: ...
@overload
def find_part(group: Literal["formats"], name: str) -> FormatPart: ...
@overload
def find_part(group: Role, name: str) -> EncoderPart: ...
@overload
def find_part(group: str, name: str) -> Part: ...
def find_part(group: str, name: str) -> Part:
    """One of ours is found by its file's name, so that a job reads no other part."""
    own = _own(group, name) if name.isidentifier() else None
    if own and own.name == name:
        return own
    known = list_parts(group)
    if name not in known:
        raise InputError("; ".join([unknown("value", name, known), *_installed()[1]]))
    return known[name]


@cache
def list_parts(group: str) -> dict[str, Any]:
    """A group's records by name, in the order in which they are shown."""
    files = PACKAGE.joinpath(*FOLDERS[group].split(".")).glob("*.py")
    found: dict[str, Part] = {}
    for part in [*(_own(group, path.stem) for path in sorted(files)), *_installed()[0]]:
        if part and part.group == group and found.setdefault(part.name, part) != part:
            first = found[part.name].module
            raise InputError(f"{part.module}: the name '{part.name}' is taken by {first}")
    return dict(sorted(found.items(), key=lambda own: (own[1].place, own[0])))


def parse_settings(group: str, given: Mapping[str, Any]) -> Any:
    """Typed settings, for the part that `given` names by its `kind` or `format`."""
    if (key := naming_key(group)) not in given:
        raise InputError(f"the key '{key}' is missing")
    return find_part(group, str(given[key])).settings.model_validate(given)


def naming_key(group: str) -> str:
    return "format" if group == "formats" else "kind"


def _own(group: str, stem: str) -> Part | None:
    path = PACKAGE.joinpath(*FOLDERS[group].split("."), f"{stem}.py")
    return read_record(path, f"crossground.{FOLDERS[group]}.{stem}") if path.is_file() else None


@cache
def _installed() -> tuple[list[Part], list[str]]:
    """Other packages' parts, and what is wrong with any. That stops no run that does without."""
    from importlib.metadata import entry_points  # slow to import

    parts, faults = [], []
    for entry in entry_points(group=ENTRY_POINTS):
        try:
            spec, name = find_spec(entry.module), entry.attr or "PART"
            part = read_record(Path(str(spec.origin)), entry.module, name) if spec else None
        except Exception as error:  # another package's code may raise anything
            faults.append(f"the record in {entry.value} cannot be read ({error})")
        else:
            parts += [part] if part else []
            faults += [] if part else [f"the entry point {entry.value} names no part"]
    return parts, faults
