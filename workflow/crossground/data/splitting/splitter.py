"""Draws and checks the splits of every format, so that no group is on two sides."""

from collections import Counter, defaultdict
from collections.abc import Hashable, Iterable, Mapping, Sequence

import numpy as np


def draw_split(
    groups: np.ndarray,
    labels: Sequence[Hashable],
    order: Iterable[int],
    shares: Mapping[str, float],
    *,
    balanced: bool = True,
    least_trained: int = 0,
    least_held: int = 1,
) -> np.ndarray:
    """Returns each row's split: one of `shares`, or `train`. Whole groups are drawn.

    Args:
        groups: Each row's group, as the number of one of its rows.
        order: The groups. The first stay in training, and the last are held out.
        shares: The share of the rows that each split is to have, as nearly as groups allow.
        balanced: Take the shares of every class. Groups of several classes count as one more.
        least_trained: How many groups of each class stay in training, whatever the shares.
        least_held: How many rows of each class the first of `shares` gets, if any can be spared.
    """
    sizes, classes = Counter(groups.tolist()), defaultdict(set)
    for group, label in zip(groups.tolist(), labels, strict=True):
        classes[group].add(label)
    trained, totals, spare = Counter[Hashable](), Counter[Hashable](), defaultdict(list)
    for group in order:
        stratum = tuple(classes[group]) if balanced and len(classes[group]) == 1 else ()
        totals[stratum] += sizes[group]
        if any(trained[label] < least_trained for label in classes[group]):
            trained.update(classes[group])
        else:
            spare[stratum].append(group)
    split = np.full(len(groups), "train", object)
    for stratum, members in spare.items():
        left = members[::-1]
        for number, (name, share) in enumerate(shares.items()):
            wanted = max(round(share * totals[stratum]), least_held if number == 0 else 0)
            taken = _take(left, sizes, wanted)
            split[list(taken)] = name
            left = [group for group in left if group not in taken]
    return np.asarray(split[groups])


def _take(groups: list[int], sizes: Mapping[int, int], wanted: int) -> set[int]:
    """Takes, in order, each group that brings the row count nearer `wanted`; else the smallest."""
    taken, count = set(), 0
    for group in groups:
        if count + sizes[group] / 2 <= wanted:
            taken.add(group)
            count += sizes[group]
    if wanted and groups and not taken:
        taken.add(min(groups, key=sizes.__getitem__))
    return taken


def seen_before(groups: Iterable[Hashable], splits: Iterable[str | None]) -> np.ndarray:
    """Marks validation rows with a group mate in training, and test rows with one in either."""
    rows = list(zip(groups, splits, strict=True))
    trained = {group for group, split in rows if split == "train"}
    seen = {"val": trained, "test": trained | {group for group, split in rows if split == "val"}}
    return np.array([group in seen.get(split or "", ()) for group, split in rows], bool)
