"""Reads the split, and the class, that the folders of a retrieval data set give each picture."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping, Sequence
from itertools import takewhile
from typing import NamedTuple

from crossground.data.names import fold
from crossground.data.splitting.names import split_named
from crossground.errors import Faults, counted

NAMED = 3  # folders in a message
PLAIN = ("val", "valid", "validation", "test", "testing")
DEEPEST_SPLIT = 2  # a split's folder may lie in a class's or a source's


class Place(NamedTuple):
    """A picture's class, and the folder that is, or stands beside, a split's. That may be empty."""

    folder: str
    label: str | None


def class_places(names: Sequence[str]) -> list[Place]:
    """Reads each picture's class, and the folder of its split, from its path.

    A path may be like `dog/1.jpg`, `train/dog/1.jpg`, `seg_train/seg_train/dog/1.jpg` or
    `dog/train/1.jpg`. A class may itself be called `train`.
    """
    paths = [name.split("/")[:-1] for name in names]
    shared = len(_shared_start(paths))
    for depth in range(shared, shared + DEEPEST_SPLIT):
        places = _places_at(paths, depth, depth > shared)
        if _is_split_level(places):
            return places
    depth = shared if any(len(path) > shared for path in paths) else 0
    return [Place("", fold(path[depth]) if len(path) > depth else None) for path in paths]


def _places_at(paths: list[list[str]], depth: int, class_above: bool) -> list[Place]:
    """Returns the places that the paths have if the splits' folders are at this depth."""
    inside = defaultdict(list)
    for path in paths:
        inside["/".join(path[: depth + 1])].append(path[depth + 1 :])
    # What all of a folder's pictures share, as in `train/images/dog`, wraps its classes.
    common = {folder: _shared_start(below) for folder, below in inside.items()}
    classes = {
        fold(path[len(common[folder])])
        for folder, below in inside.items()
        for path in below
        if len(path) > len(common[folder])
    }
    places = []
    for path in paths:
        folder, below = "/".join(path[: depth + 1]), path[depth + 1 :]
        wrappers = len(common[folder])
        known = [name for name in map(fold, below[:wrappers]) if name in classes]
        label = next(iter([*known, *map(fold, below[wrappers:])]), None)
        if len(path) <= depth:
            places.append(Place("", None))
        elif class_above and not classes:
            places.append(Place(folder, fold(path[depth - 1])))
        elif label is None and below and not classes:
            places.append(Place(folder, fold(below[-1])))
        else:
            places.append(Place(folder, label))
    return places


def _is_split_level(places: list[Place]) -> bool:
    classes = defaultdict(set)
    for folder, label in set(places):
        if label:
            classes[_split_of(folder)].add(label)
    held_out = {_split_of(folder) for folder, _ in set(places)} & {"val", "test"}
    if held_out and len(classes["train"]) > 1:
        return True
    return len((classes["val"] | classes["test"]) & (classes["train"] | classes[None])) > 1


def naming_folders(names: Sequence[str]) -> list[str]:
    """Returns, for each path, the folder that names its split, or else its first.

    All are empty if the folders do not hold a split, as where one class is called `train` or `test
    tube`.
    """
    paths = [name.split("/")[:-1] for name in names]
    shared, folders = len(_shared_start(paths)), []
    for path in paths:
        named = (depth for depth in range(shared, len(path)) if split_named(path[depth]))
        folders.append("/".join(path[: next(named, shared) + 1]))
    unnamed = {folder for folder in folders if not _split_of(folder)}
    splits = set(map(_split_of, folders)) - {None}
    plainly_named = any(fold(folder.rpartition("/")[2]) in PLAIN for folder in set(folders))
    if plainly_named or (splits - {"train"} and len(unnamed) <= len(splits)):
        return folders
    return [""] * len(names)


def given_splits(
    folders: Sequence[str], faults: Faults
) -> tuple[dict[str, str | None], dict[str, str]]:
    """Returns the split of each picture's folder, and where each split came from.

    A folder that cannot be placed gets a notice, and no entry. If none is held out, there is no
    given split, and every entry is None.
    """
    counts = Counter(folders)
    splits = {folder: _split_of(folder) for folder in counts}
    if not {"val", "test"} & set(splits.values()):
        return dict.fromkeys(splits), {}
    if "train" not in splits.values():
        splits = {folder: split or "train" for folder, split in splits.items()}
    if unplaced := [folder for folder, split in splits.items() if not split]:
        count = counted(sum(counts[folder] for folder in unplaced), "picture")
        faults.notice(
            f"Left out {count} in {folder_words(unplaced)}: no split is named there. To use them, "
            "put train, val or test in a folder's name."
        )
    placed = {folder: split for folder, split in splits.items() if split}
    return dict(placed), _origins(placed)


def folder_words(folders: Iterable[str]) -> str:
    names = [f"{folder or '.'}/" for folder in sorted(folders)]
    if len(names) == 1:
        return f"the folder {names[0]}"
    more = f" and {len(names) - NAMED:,} more" if len(names) > NAMED else ""
    return f"the folders {', '.join(names[:NAMED])}{more}"


def _origins(splits: Mapping[str, str]) -> dict[str, str]:
    return {
        split: folder_words(folder for folder in splits if splits[folder] == split)
        for split in set(splits.values())
    }


def _split_of(folder: str) -> str | None:
    return split_named(folder.rpartition("/")[2])


def _shared_start(paths: list[list[str]]) -> list[str]:
    levels = zip(*paths, strict=False)
    return [names[0] for names in takewhile(lambda names: len(set(names)) == 1, levels)]
