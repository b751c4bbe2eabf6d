"""Finds a picture by the end of its path, where the start is another machine's or is missing."""

import re
from collections import defaultdict
from collections.abc import Iterable, Iterator
from pathlib import Path, PurePath, PurePosixPath
from urllib.parse import unquote

from crossground.data.names import fold
from crossground.data.pictures.photos import list_photos
from crossground.data.splitting.names import split_named

PICTURE_FOLDERS = frozenset({"images", "jpegimages"})
# These say what a file is, and not which picture it belongs to.
KIND_FOLDERS = PICTURE_FOLDERS | {"labels", "annotations"}
MASK_FOLDER = re.compile(
    r"segmentation.*|(.*[ _-])?(masks?|trimaps?|ground[ _-]?truths?)([ _-].*)?"
    r"|seg|gt|gtfine|labels|annotations"
)
MASK_ENDINGS = ("_mask", "-mask", ".mask")
UPLOAD_PREFIX = re.compile(r"^[0-9a-f]{8}(-|__)")  # Label Studio puts it before a file's name
Key = tuple[str, ...]


def folder_key(folder: PurePath) -> Key:
    return tuple(name for name in map(fold, folder.parts) if name not in KIND_FOLDERS)


def file_key(path: PurePath) -> Key:
    """Returns what a picture's path has in common with that of its file of boxes."""
    return (*folder_key(path.parent), fold(path.stem))


def is_mask(path: PurePath) -> bool:
    """Tells whether a path from the data set's folder is a mask's. No tool saves one as a JPEG."""
    if path.suffix.lower() in (".jpg", ".jpeg"):
        return False
    return fold(path.stem).endswith(MASK_ENDINGS) or _is_among_masks(path)


def _is_among_masks(path: PurePath) -> bool:
    """Tells whether a file lies in a folder of masks.

    The innermost folder that tells decides, as in `segmentation_data/images`.
    """
    for name in map(fold, reversed(path.parts[:-1])):
        if name in PICTURE_FOLDERS or MASK_FOLDER.fullmatch(name):
            return name not in PICTURE_FOLDERS
    return False


def pictures_below(folder: Path) -> dict[Path, PurePath]:
    """Returns each picture, with its path from the folder."""
    return {folder / name: PurePath(name) for name in list_photos(str(folder)).names}


class PictureFinder:
    """An index of pictures, each given with its path from the folder that was searched."""

    def __init__(self, pictures: dict[Path, PurePath]) -> None:
        self.pictures = pictures
        self._by_ending: dict[Key, list[Path]] = defaultdict(list)
        self._uploads: dict[Key, list[Path]] = defaultdict(list)
        self._folders: set[Key] = set()
        for path, relative in pictures.items():
            key = file_key(relative)
            self._folders.add(key[-2:-1])
            for ending in _endings(key):
                self._by_ending[ending].append(path)
            if UPLOAD_PREFIX.match(key[-1]):
                self._uploads[(UPLOAD_PREFIX.sub("", key[-1]),)].append(path)

    def find(self, stated: str, *, subset: str = "", beside: Path | None = None) -> Path | None:
        """Returns the one picture whose path ends most like `stated`, whatever its file's ending.

        Args:
            subset: The name of the split or file that lists it. A folder of that name is best.
            beside: The folder of its file of boxes.

        Raises:
            ValueError: Several fit equally well, or only a mask does.
        """
        masks = []
        for wanted, ending, fitting in self._candidates(stated):
            photos = [path for path in fitting if not self._is_mask(path, wanted, beside)]
            masks += fitting
            if not photos:
                continue
            ranks = [self._rank(path, wanted, ending, subset, beside) for path in photos]
            highest = max(ranks)
            best = [path for path, rank in zip(photos, ranks, strict=True) if rank == highest]
            if len(best) > 1:
                raise ValueError(f"both {best[0]} and {best[1]} could be its picture")
            return best[0]
        if masks:
            raise ValueError(f"only {masks[0]} has its picture's name, and that is a mask")
        return None

    def _candidates(self, stated: str) -> Iterator[tuple[PurePath, Key, list[Path]]]:
        for form in dict.fromkeys(_forms(stated)):
            wanted = PurePosixPath(form)
            key = file_key(wanted)
            # If its folder is here, a file of its name in another folder is another picture.
            has_folder = len(key) > 1 and key[-2:-1] in self._folders
            for ending in _endings(key):
                if len(ending) > 1 or not has_folder:
                    yield wanted, ending, self._by_ending.get(ending, [])
            plain = (UPLOAD_PREFIX.sub("", key[-1]),)
            # A name with a prefix is not that of a file with another prefix.
            others = self._uploads if plain == key[-1:] else self._by_ending
            yield wanted, plain, others.get(plain, [])

    def _is_mask(self, path: Path, wanted: PurePath, beside: Path | None) -> bool:
        """Tells whether a picture is a mask, and so not the one that is wanted.

        Photos of face masks may be in `masks/`, but then their boxes say so or lie there.
        """
        relative = self.pictures[path]
        folders = folder_key(relative.parent)
        is_named = bool(folders) and folders[-1:] == folder_key(wanted.parent)[-1:]
        is_theirs = is_named or path.parent == beside
        return is_mask(relative) and _is_among_masks(relative) and not is_theirs

    def _rank(
        self, path: Path, wanted: PurePath, ending: Key, subset: str, beside: Path | None
    ) -> tuple[bool, ...]:
        relative = self.pictures[path]
        folders = folder_key(relative.parent)
        split = split_named(subset)
        return (
            any(f"_{fold(subset)}".endswith(f"_{name}") for name in folders),
            split is not None and split in map(split_named, folders),
            path.parent == beside,
            len(folders) < len(ending),  # its whole path fits
            not PICTURE_FOLDERS.isdisjoint(map(fold, relative.parts[:-1])),
            not _is_among_masks(relative),
            path.name == wanted.name,
            path.stem == wanted.stem,
            path.suffix.lower() in (".jpg", ".jpeg"),
        )


def _endings(key: Key) -> Iterable[Key]:
    """Yields every ending of a key, the longest first."""
    return (key[start:] for start in range(len(key)))


def _forms(stated: str) -> Iterator[str]:
    """Yields a path as it is, and read as the address of a file on a labelling tool's server."""
    path = stated.strip().replace("\\", "/")
    yield path
    before, _, query = path.partition("?")
    yield unquote(query.removeprefix("d=") if query.startswith("d=") else before).replace("\\", "/")
