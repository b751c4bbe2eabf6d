"""Pairs a YOLO data set's pictures with their text files, and finds the subsets that hold them."""

import os
import re
from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path, PurePath, PurePosixPath
from typing import NamedTuple

from crossground.data.annotations.yolo_description import NAME_FILES, Description, Entry
from crossground.data.decoding.text_files import read_lines
from crossground.data.file_names import IMAGE_SUFFIXES
from crossground.data.files import Files
from crossground.data.pictures.photos import list_photos
from crossground.data.pictures.picture_finder import (
    PICTURE_FOLDERS,
    Key,
    PictureFinder,
    file_key,
    folder_key,
    is_mask,
)
from crossground.data.splitting.names import split_named
from crossground.data.splitting.stated_splits import Subset, subset_split
from crossground.errors import Faults, counted

BOX_LINE = re.compile(rb"\W*\d[\d.]*([ \t]+[-\d.e]+){4}")
LABEL_FOLDER = re.compile(r"labels?|labeltxt|obj_.*_data", re.IGNORECASE)


class Pair(NamedTuple):
    image: Path
    text: Path | None


class YoloLayout:
    """Pairs a YOLO data set's pictures with their text files, and finds its subsets.

    `pictures` has each picture's path from the folder in which it was found.
    """

    def __init__(
        self, files: Files, description: Description, encoding: str | None, faults: Faults
    ) -> None:
        self.description, self.encoding, self.faults = description, encoding, faults
        self.root = files.roots[0]
        self.home = description.file.parent if description.file else self.root
        outside = [] if self._has_labels(files) else self._outside_folders()
        self.folders = [*files.roots, *outside]
        self.texts = {path: path.relative_to(self.root) for path in files.ending(".txt", self.root)}
        for folder in outside:
            found = Files([folder]).ending(".txt", folder)
            self.texts |= {path: path.relative_to(folder) for path in found}
            files.used.update(found)
        self.pictures: dict[Path, PurePath] = {}
        for folder in files.roots[1:] or outside or [self.root]:
            listing = list_photos(str(folder))
            self.pictures |= {folder / name: PurePath(name) for name in listing.names}
            for name, cause in listing.skipped.items():
                faults.bad_row(folder / name, cause)
        self.finder = PictureFinder(self.pictures)
        self.pairs = self._pairs()
        self.rows = {image: row for row, (image, _) in enumerate(self.pairs)}

    def subsets(self) -> list[Subset]:
        """Returns the subsets that the description gives, and lists whose names state another
        split.
        """
        subsets, missing, read = [], [], set()
        for entry in self.description.entries:
            if entry.path.suffix.lower() in IMAGE_SUFFIXES:
                rows = [self.rows[place] for place in self._places(entry) if place in self.rows][:1]
                origin = f"`{entry.key}`"
            elif entry.path.suffix.lower() != ".txt":
                rows, origin = self._rows_in_folder(entry), f"the folder {entry.path}"
            elif listing := self._list_file(entry):
                read.add(listing)
                rows, origin = self._rows_in_list(listing), f"the list {entry.path}"
            else:
                rows, origin = [], ""
            if rows:
                subsets.append(Subset(entry.split, origin, rows))
            else:
                missing.append(entry)
        stated = {subset.split for subset in subsets}
        read |= {text for _, text in self.pairs if text}
        for path, relative in self.texts.items():
            split = subset_split(path.stem)
            if split and split not in stated and path not in read and self._is_list(path):
                subsets.append(Subset(split, f"the list {relative}", self._rows_in_list(path)))
        self._report_missing(missing, subsets)
        return subsets

    def _report_missing(self, entries: list[Entry], subsets: list[Subset]) -> None:
        """Reports a subset whose folder or list cannot be found.

        With no training split either, the pictures of a lost list would be trained on.
        """
        trains = any(subset.split == "train" for subset in subsets)
        for entry in entries:
            cause = f"`{entry.key}` is {entry.path}, where there is no picture"
            if trains or entry.split == "train":
                self.faults.notice(f"{self.description.file}: {cause}.")
            else:
                self.faults.add(
                    str(self.description.file), cause, "Correct its path, or remove it."
                )

    def _pairs(self) -> list[Pair]:
        by_key: dict[Key, list[Path]] = defaultdict(list)
        for image, relative in self.pictures.items():
            by_key[file_key(relative)].append(image)
        texts: dict[Path, Path] = {}
        unpaired = []
        for path, relative in self.texts.items():
            if path.name.lower() in NAME_FILES:
                continue
            if file_key(relative) in by_key:
                self._pair(path, texts)
            else:
                unpaired.append(path)
        # Elsewhere, a text file may be a list of pictures or a licence.
        for path in filter(self._holds_boxes, unpaired):
            self._pair(path, texts)
        photos = self._photos(texts)
        return [Pair(image, texts.get(image)) for image in self.pictures if image in photos]

    def _pair(self, path: Path, texts: dict[Path, Path]) -> None:
        relative = self.texts[path]
        try:
            image = self.finder.find(
                relative.as_posix(), subset=relative.parent.name, beside=path.parent
            )
            if image is None:
                raise ValueError("no picture has its name; set image_dir to their folder")
            if texts.setdefault(image, path) != path:
                raise ValueError(f"its picture, {image}, also has the boxes of {texts[image]}")
        except ValueError as error:
            self.faults.bad_row(path, str(error))

    def _holds_boxes(self, path: Path) -> bool:
        with path.open("rb") as file:
            start = file.read(200)
        if start.strip():
            return bool(BOX_LINE.match(start))
        return any(map(LABEL_FOLDER.fullmatch, self.texts[path].parts[:-1]))

    def _photos(self, texts: dict[Path, Path]) -> set[Path]:
        """Keeps the pictures with a text file, and the others that are no mask, drawing or copy."""
        keys = {*map(file_key, self.texts.values()), *(file_key(self.pictures[i]) for i in texts)}
        in_images = bool(texts) and all(_is_in_images(self.pictures[image]) for image in texts)
        others = [
            image
            for image, relative in self.pictures.items()
            if image not in texts
            and (
                is_mask(relative)
                or file_key(relative) in keys
                or (in_images and not _is_in_images(relative))
            )
        ]
        if others:
            self.faults.notice(
                f"Left out {counted(len(others), 'picture')} with no text file: masks, files "
                f"outside the folders of photos, or repeated names. The first is {others[0]}."
            )
        return self.pictures.keys() - others

    def _places(self, entry: Entry) -> list[Path]:
        """Returns the places where an entry may be.

        Roboflow starts it with a `..` too many. A copied data set may still name its original, so
        places in the user's folder come first.
        """
        paths = [entry.path]
        if entry.path.parts[:1] == ("..",):
            paths.append(entry.path.relative_to(".."))
        starts = [self.home / self.description.start, self.home]
        places = [_without_dots(start / path) for start in starts for path in paths]
        root = _without_dots(self.root)
        inside = [self.root / at.relative_to(root) for at in places if at.is_relative_to(root)]
        return [*inside, *(place for place in places if not place.is_relative_to(root))]

    def _has_labels(self, files: Files) -> bool:
        """Tells whether the user's folder has files of boxes.

        If it has, it is the data set, even if its description names another.
        """
        texts = files.ending(".txt", self.root)
        return any(LABEL_FOLDER.fullmatch(name) for path in texts for name in path.parts[-3:-1])

    def _outside_folders(self) -> list[Path]:
        """Finds the folder that holds the entries, if the user's own has only the description."""
        entries = self.description.entries
        found = (next(filter(os.path.exists, self._places(entry)), None) for entry in entries)
        places = [_without_dots(place) for place in found if place]
        if not places or any(place.is_relative_to(_without_dots(self.root)) for place in places):
            return []
        return [Path(os.path.commonpath(list(map(_above_images, places))))]

    def _list_file(self, entry: Entry) -> Path | None:
        if found := next((place for place in self._places(entry) if place in self.texts), None):
            return found
        named = [path for path in self.texts if path.name.lower() == entry.path.name.lower()]
        return min(named, key=lambda path: len(path.parts), default=None)

    def _rows_in_folder(self, entry: Entry) -> list[int]:
        """Returns the pictures of a subset's folder.

        Failing the folder itself, its text files count, since the pictures may lie elsewhere.
        """
        for place in self._places(entry):
            if rows := [row for image, row in self.rows.items() if image.is_relative_to(place)]:
                return rows
        folders = [
            [folder_key(self.pictures[image].parent)]
            + ([folder_key(self.texts[text].parent)] if text else [])
            for image, text in self.pairs
        ]
        for key in self._folder_keys(entry):
            rows = [n for n, keys in enumerate(folders) if any(k[: len(key)] == key for k in keys)]
            if rows:
                return rows
        return []

    def _folder_keys(self, entry: Entry) -> Iterator[Key]:
        for place in self._places(entry):
            for folder in self.folders:
                if place.is_relative_to(folder):
                    yield folder_key(place.relative_to(folder))
        # The start may be another machine's, but the folder that names the split must be here.
        key, home = folder_key(entry.path), folder_key(self.home.relative_to(self.root))
        last = len(key) if key and split_named(key[-1]) else len(key) + 1
        for start in range(last):
            if key[start:] or entry.path.name.lower() in PICTURE_FOLDERS:
                yield home + key[start:]

    def _is_list(self, path: Path) -> bool:
        """Tells whether a text file is a list of pictures.

        Its name states a split, but so does that of `training notes.txt`.
        """
        if self._holds_boxes(path) or not path.stat().st_size:
            return False
        stems = {image.stem for image in self.rows}
        for _, line in read_lines(path, self.encoding, self.faults):
            name = PurePosixPath(line.replace("\\", "/"))
            if name.suffix.lower() in IMAGE_SUFFIXES or {name.name, name.stem} & stems:
                return True
        self.faults.notice(f"{path} names no picture, so it is not read as a split.")
        return False

    def _rows_in_list(self, listing: Path) -> list[int]:
        rows = []
        for number, line in read_lines(listing, self.encoding, self.faults):
            try:
                if not (found := self._row_of(line, listing.parent, listing.stem)):
                    raise ValueError(f"there is no picture {line}")
                rows += found
            except ValueError as error:
                self.faults.bad_row(f"{listing}, line {number}", str(error))
        return rows

    def _row_of(self, line: str, folder: Path, subset: str) -> list[int]:
        path = PurePosixPath(line.replace("\\", "/"))
        if path.suffix.lower() not in (".txt", *IMAGE_SUFFIXES):
            line = f"{line}.jpg"
        image = (
            folder / path if folder / path in self.rows else self.finder.find(line, subset=subset)
        )
        return [self.rows[image]] if image in self.rows else []


def _without_dots(path: Path) -> Path:
    """Makes a path absolute, and leaves its links as they are."""
    return Path(os.path.normpath(path.absolute()))


def _is_in_images(relative: PurePath) -> bool:
    return any(name.lower() in PICTURE_FOLDERS for name in relative.parts[:-1])


def _above_images(place: Path) -> Path:
    """Returns the folder that holds both a list or folder of pictures and their text files."""
    for folder in [place, *place.parents][:3]:
        if folder.name.lower() in PICTURE_FOLDERS:
            return folder.parent
    return place if place.is_dir() else place.parent
