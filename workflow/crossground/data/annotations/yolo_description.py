"""Reads what a YOLO data set says of itself, in Ultralytics' YAML file or in Darknet's files."""

import re
from dataclasses import dataclass, field
from pathlib import Path, PurePosixPath
from typing import Any, NamedTuple

import yaml

from crossground.data.decoding.json_files import MALFORMED
from crossground.data.decoding.text_files import read_lines, read_text
from crossground.data.files import Files
from crossground.data.splitting.names import split_named
from crossground.data.splitting.stated_splits import subset_split
from crossground.errors import Faults, InputError

USUAL_YAML_NAMES = ("data", "dataset")
NAME_FILES = ("classes.txt", "_darknet.labels", "labels.txt")
DESCRIBING_KEY = re.compile(r"""(?m)^["']?(names|train)["']?\s*:|^\{.*\bnames\W*:""")
LARGEST_DATA_FILE = 10_000  # bytes; a network's weights may end in .data too
NO_VALUE = ("", "~", "null", "None")


class Entry(NamedTuple):
    """A subset's folder or list, as the description gives it."""

    key: str
    split: str | None
    path: PurePosixPath


@dataclass
class Description:
    """What a YOLO data set says of its classes and subsets.

    `start` is the folder that the entries start from, as it is given.
    """

    file: Path | None = None
    names: dict[int, str] = field(default_factory=dict)
    entries: list[Entry] = field(default_factory=list)
    start: PurePosixPath = field(default_factory=PurePosixPath)
    keypoint_numbers: int = 0
    outlines: bool = False


def read_description(
    files: Files, chosen: Path | None, encoding: str | None, faults: Faults
) -> Description:
    """Reads the data set's description. `chosen` is the YAML file, if the user has named it."""
    if path := chosen or _yaml_file(files, encoding, faults):
        files.used.add(path)
        content = _yaml_content(path, encoding, faults)
    elif path := _darknet_file(files):
        pairs = (line.partition("=") for _, line in read_lines(path, encoding, faults))
        content = {key.strip(): value.strip() for key, _, value in pairs if key[:1] != "#"}
    else:
        content = {}
    description = Description(path, entries=_entries(content))
    description.outlines = content.get("task") in ("segment", "obb")
    if isinstance(start := content.get("path"), str) and start not in NO_VALUE:
        description.start = _portable(start)
    try:
        if "kpt_shape" in content:
            points, numbers = map(int, content["kpt_shape"])
            description.keypoint_numbers = points * numbers
    except MALFORMED:
        raise InputError(f"{path}: kpt_shape must be [points, numbers for each]") from None
    description.names = _names(files, path, content.get("names", ""), encoding, faults)
    return description


def _ending(files: Files, *suffixes: str) -> list[Path]:
    return [path for suffix in suffixes for path in files.ending(suffix, files.roots[0])]


def _yaml_file(files: Files, encoding: str | None, faults: Faults) -> Path | None:
    found = _ending(files, ".yaml", ".yml")
    usual = [path for path in found if path.stem.lower() in USUAL_YAML_NAMES]
    if not usual:
        usual = [path for path in found if DESCRIBING_KEY.search(read_text(path, encoding, faults))]
    files.used -= set(found) - set(usual)  # the user's config may be among them
    return _only(usual, files.roots[0])


def _darknet_file(files: Files) -> Path | None:
    small = [path for path in _ending(files, ".data") if path.stat().st_size < LARGEST_DATA_FILE]
    return _only(small, files.roots[0])


def _only(paths: list[Path], root: Path) -> Path | None:
    """Chooses the file nearest to the root.

    Another as near must say the same, since numbers of classes mean nothing under another file's
    names.
    """
    depth = min((len(path.parts) for path in paths), default=0)
    nearest = [path for path in paths if len(path.parts) == depth]
    for other in nearest[1:]:
        if other.read_bytes().split() != nearest[0].read_bytes().split():
            raise InputError(
                f"{root}: both {nearest[0]} and {other} describe a data set; set `path` to the "
                "folder or the YAML file of one"
            )
    return next(iter(nearest), None)


def _yaml_content(path: Path, encoding: str | None, faults: Faults) -> dict[str, Any]:
    text = read_text(path, encoding, faults)
    try:
        content = yaml.load(text, yaml.BaseLoader)  # so that `no` stays a name
    except (yaml.YAMLError, RecursionError, *MALFORMED) as error:
        raise InputError(f"{path}: not YAML ({error})") from None
    if not isinstance(content, dict):
        raise InputError(f"{path}: needs `names`, a list of the classes")
    return content


def _entries(content: dict[str, Any]) -> list[Entry]:
    """Returns the subsets that a YAML file names.

    CVAT gives any subset a key of its own name, so every key with a list counts.
    """
    entries = []
    has_test = any(split_named(key) == "test" and content[key] not in NO_VALUE for key in content)
    for key, given in content.items():
        is_split = subset_split(key) and key != "eval"  # Darknet's `eval` names a metric
        for value in given if isinstance(given, list) else [given]:
            if not isinstance(value, str) or value in NO_VALUE or key in ("names", "download"):
                continue
            path, split = _portable(value), subset_split(key)
            # Darknet has no key for testing, so its users write `valid = test.txt`.
            named = next(filter(None, map(split_named, reversed(path.parts[-2:]))), None)
            if split == "val" and named == "test" and not has_test:
                split = "test"
            if is_split or path.suffix.lower() == ".txt":
                entries.append(Entry(key, split, path))
    return entries


def _names(
    files: Files, path: Path | None, given: Any, encoding: str | None, faults: Faults
) -> dict[int, str]:
    if not isinstance(given, str):
        try:
            pairs = enumerate(given) if isinstance(given, list) else given.items()
            return {int(number): str(name) for number, name in pairs}
        except MALFORMED as error:
            raise InputError(f"{path}: needs `names`, a list of the classes ({error})") from None
    texts = _ending(files, ".txt", ".labels", ".names")
    wanted = [_portable(given).name.lower(), *NAME_FILES]
    choices = [[text for text in texts if text.name.lower() == name] for name in wanted]
    choices.append([text for text in texts if text.suffix.lower() == ".names"])
    if (listing := _only(next(filter(None, choices), []), files.roots[0])) is None:
        raise InputError(
            f"{path or files}: no file names the classes; expected `names` in a YAML file, "
            "classes.txt or obj.names"
        )
    return dict(enumerate(line for _, line in read_lines(listing, encoding, faults)))


def _portable(path: str) -> PurePosixPath:
    return PurePosixPath(path.strip().replace("\\", "/").replace("\0", ""))
