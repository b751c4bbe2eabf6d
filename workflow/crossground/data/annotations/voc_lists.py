"""Reads the lists that divide a VOC data set."""

import re
from collections import defaultdict
from collections.abc import Sequence
from pathlib import Path, PurePosixPath

from crossground.data.decoding.text_files import read_lines
from crossground.data.file_names import IMAGE_SUFFIXES
from crossground.data.files import Files
from crossground.data.pictures.picture_finder import Key, file_key
from crossground.data.splitting.names import split_named
from crossground.data.splitting.stated_splits import Subset, subset_split
from crossground.errors import Faults

CLASS_LINE = re.compile(r".+\s(-1|0|1)")  # `cat_train.txt` says which pictures show a cat
BOTH = re.compile(r"train[\W_]*val", re.IGNORECASE)
REMEDY = "List the names of XML files, without their ending."


def listed_subsets(
    files: Files, annotations: Sequence[Path], encoding: str | None, faults: Faults
) -> list[Subset]:
    """Returns the subsets that the lists give. Their rows are places in `annotations`."""
    root, lists = files.roots[0], _list_files(files)
    by_ending: dict[Key, list[int]] = defaultdict(list)
    for row, path in enumerate(annotations):
        key = file_key(path.relative_to(root))
        for start in range(len(key)):
            by_ending[key[start:]].append(row)
    rows: dict[Path, list[int]] = defaultdict(list)
    stems = {path.stem for path in lists}
    for path in lists:
        lines = read_lines(path, encoding, faults)
        is_of_class = any(path.stem.endswith(f"_{stem}") for stem in stems)
        if is_of_class and all(CLASS_LINE.fullmatch(line) for _, line in lines):
            continue
        is_elsewhere = "imagesets" not in str(path.relative_to(root)).lower()
        if is_elsewhere and not any(_key(line)[-1:] in by_ending for _, line in lines):
            faults.notice(f"{path} names no XML file, so it is not read as a split.")
            continue
        for number, line in lines:
            key = _key(line)
            endings = (by_ending.get(key[start:]) for start in range(len(key)))
            fitting = _nearest(next(filter(None, endings), []), annotations, path, root, key)
            if len(fitting) == 1:
                rows[path] += fitting
            elif fitting:
                cause = f"it could be {annotations[fitting[0]]} or {annotations[fitting[1]]}"
                faults.bad_row(f"{path}, line {number}", cause, "List them with their folders.")
            elif not line.startswith("#"):
                faults.bad_row(f"{path}, line {number}", f"there is no {line}.xml", REMEDY)
    # `trainval.txt` repeats the other lists, so it gives only what they lack.
    elsewhere = {row for path in rows if not BOTH.search(path.stem) for row in rows[path]}
    for path in filter(lambda path: BOTH.search(path.stem), rows):
        rows[path] = [row for row in rows[path] if row not in elsewhere]
    return [
        Subset(subset_split(path.stem), f"the list {path.relative_to(root)}", held)
        for path, held in rows.items()
    ]


def _list_files(files: Files) -> list[Path]:
    """Finds the lists for detection, in `ImageSets/Main`, or else the nearest thing to them."""
    texts = files.ending(".txt", files.roots[0])
    for folder in ("/imagesets/main", "/imagesets", "/imagesets/segmentation"):
        if found := [path for path in texts if f"/{path.parent}".lower().endswith(folder)]:
            return found
    # Text files beside the pictures are their boxes or captions.
    stems = {path.stem for path in files.ending(".xml", files.roots[0])}
    return [path for path in texts if split_named(path.stem) and path.stem not in stems]


def _key(line: str) -> Key:
    """Returns the key of a list's line: a name, or the path of a picture or its XML file."""
    path = PurePosixPath(line.replace("\\", "/"))
    if path.suffix.lower() not in (".xml", *IMAGE_SUFFIXES):
        path = PurePosixPath(f"{path}.xml")
    return file_key(path)


def _nearest(
    rows: list[int], annotations: Sequence[Path], listing: Path, root: Path, key: Key
) -> list[int]:
    """Chooses among several files with one name.

    It takes that in the list's own data set, or in its split's folder, or in no further folder.
    """
    if len(rows) < 2:
        return rows
    home = next((at.parent for at in listing.parents if at.name.lower() == "imagesets"), root)
    split, ranks = split_named(listing.stem), {}
    for row in rows:
        path = annotations[row]
        is_home = path.is_relative_to(home)
        found = file_key(path.relative_to(home if is_home and home.is_relative_to(root) else root))
        in_split = split is not None and split in map(split_named, found[:-1])
        ranks[row] = is_home, found == key, in_split
    highest = max(ranks.values())
    return [row for row in rows if ranks[row] == highest]
