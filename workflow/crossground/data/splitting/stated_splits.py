"""Places pictures with boxes in the splits that their lists, folders or names state."""

import os
from collections import defaultdict
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import NamedTuple

from crossground.data.names import fold
from crossground.data.splitting.names import split_named
from crossground.data.tables import SPLITS
from crossground.errors import Faults, counted

NO_SUBSET = "default"  # CVAT's name for the pictures that were put in no subset
NO_SPLIT = "those with no stated split"
REMEDY = "To place them, put them in a list or a folder named train, val or test."


class Subset(NamedTuple):
    """Pictures that one list, file or folder holds.

    Attributes:
        split: None if its name states none.
        origin: Words such as "the list val.txt".
        rows: The pictures' numbers.
    """

    split: str | None
    origin: str
    rows: Sequence[int]


class Place(NamedTuple):
    split: str
    origin: str


def subset_split(name: str) -> str | None:
    return "train" if fold(name).rpartition("_")[2] == NO_SUBSET else split_named(name)


def place_pictures(
    paths: Sequence[Sequence[Path]], listed: Sequence[Subset], faults: Faults
) -> dict[int, Place]:
    """Returns the place of each picture that is used, by its number, in the order of the lists.

    Lists come first, and folders give the splits that no list does. A picture in no split may
    be meant for testing, so it is trained on only if the data states no training split.

    Args:
        paths: For each picture, its files: that of its boxes, say, and then its own.
    """
    listed = _without_repeats_of_training([subset for subset in listed if subset.rows], faults)
    places = _places(listed, paths, faults)
    stated = {subset.split for subset in listed} - {None}
    named = folder_subsets(paths)
    if not stated and not named:
        named = _name_subsets(paths)
    for subset in named:
        if subset.split and subset.split not in stated:
            # A tool that knows of no split lists every picture for training, whatever its folder.
            rows = [row for row in subset.rows if row not in places or stated == {"train"}]
            places |= dict.fromkeys(rows, Place(subset.split, subset.origin))
    unnamed = {row: subset.origin for subset in listed if not subset.split for row in subset.rows}
    others = defaultdict(list)
    for row in range(len(paths)):
        if row not in places:
            others[unnamed.get(row, "")].append(row)
    used = {place.split for place in places.values()}
    # A folder that holds nothing out may be an album, such as `train station`.
    has_training = "train" in stated or used > {"train"}
    for origin, rows in others.items():
        count, first = counted(len(rows), "picture"), f"The first is {paths[rows[0]][-1]}."
        cause = f"of {origin}, whose name states no split" if origin else "in no stated split"
        if has_training:
            faults.notice(f"Left out {count} {cause}. {first} {REMEDY}")
            continue
        if origin or "train" in used:
            faults.notice(f"Took for training {count} {cause}. {first} {REMEDY}")
        places |= dict.fromkeys(rows, Place("train", origin or NO_SPLIT))
    return places


def _without_repeats_of_training(subsets: list[Subset], faults: Faults) -> list[Subset]:
    """Leaves out a validation or test subset that holds every training picture.

    Trainers ask for a validation split, so those who have none name the training one again.
    """
    trained = {row for subset in subsets if subset.split == "train" for row in subset.rows}
    kept = []
    for subset in subsets:
        if subset.split in ("val", "test") and trained and trained <= set(subset.rows):
            faults.notice(
                f"The {subset.split} split, {subset.origin}, holds every training picture, so it "
                "is not used as one."
            )
        else:
            kept.append(subset)
    return kept


def _places(
    subsets: Sequence[Subset], paths: Sequence[Sequence[Path]], faults: Faults
) -> dict[int, Place]:
    """Places each listed picture.

    A picture that is in two splits goes to the one that is further from training.
    """
    places: dict[int, Place] = {}
    twice = defaultdict(list)
    for split in SPLITS:
        for subset in (subset for subset in subsets if subset.split == split):
            for row in subset.rows:
                if row in places and places[row].split != split:
                    twice[places.pop(row).split, split].append(row)
                places.setdefault(row, Place(split, subset.origin))
    for (earlier, split), rows in twice.items():
        faults.notice(
            f"Both {earlier} and {split} hold {counted(len(rows), 'picture')}, which only {split} "
            f"keeps. The first is {paths[rows[0]][-1]}."
        )
    return places


def folder_subsets(paths: Sequence[Sequence[Path]]) -> list[Subset]:
    """Returns the subsets that the names of folders state.

    Folders that hold every picture, such as `my_training_data`, tell nothing.
    """
    found: dict[int, tuple[str, str]] = {}
    for files in zip(*paths, strict=True):
        folders = {folder: folder.absolute() for folder in {file.parent for file in files}}
        shared = len(Path(os.path.commonpath(list(folders.values()))).parts)
        named = {folder: _first_split(full.parts[shared:]) for folder, full in folders.items()}
        for row, file in enumerate(files):
            if place := named[file.parent]:
                found.setdefault(row, place)
    rows = defaultdict(list)
    for row, place in sorted(found.items()):
        rows[place].append(row)
    return [Subset(split, f"the folder {name}/", held) for (split, name), held in rows.items()]


def _first_split(folders: Iterable[str]) -> tuple[str, str] | None:
    return next(((split, name) for name in folders if (split := subset_split(name))), None)


def _name_subsets(paths: Sequence[Sequence[Path]]) -> list[Subset]:
    """Returns the subsets that the pictures' names state.

    Names such as `train_001.jpg` count only if every picture has one.
    """
    rows = defaultdict(list)
    for row, files in enumerate(paths):
        if (split := split_named(files[-1].stem)) is None:
            return []
        rows[split].append(row)
    if "train" not in rows:
        return []
    return [Subset(split, "the pictures' names", held) for split, held in rows.items()]
