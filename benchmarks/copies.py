"""How many planted copies are found among real photos, and how many other photos are joined.

python benchmarks/copies.py FOLDER [FOLDER ...]
"""

import io
import sys
import time
from collections import Counter
from collections.abc import Callable, Iterator
from itertools import compress
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
from PIL import Image

from crossground.data.pictures.images import EXIF_ORIENTATION, load_image
from crossground.data.pictures.photos import list_photos
from crossground.data.splitting.copies import miniature_copies
from crossground.data.splitting.likeness import miniature

PLANTED = 30  # of each kind, in each folder
Change = Callable[[Image.Image], bytes]


def saved(image: Image.Image, kind: str = "JPEG", **options: object) -> bytes:
    image.save(content := io.BytesIO(), kind, **options)
    return content.getvalue()


def trimmed(left: float, top: float, right: float, bottom: float) -> Change:
    def change(image: Image.Image) -> bytes:
        edges = np.array([left, top, 1 - right, 1 - bottom]) * (image.size * 2)
        return saved(image.crop(tuple(edges.round())).reduce(2))

    return change


def turned(image: Image.Image) -> bytes:
    exif = Image.Exif()
    exif[EXIF_ORIENTATION] = 6
    return saved(image.transpose(Image.Transpose.ROTATE_90), exif=exif)


CHANGES: dict[str, Change] = {
    "Half the size": lambda image: saved(image.reduce(2)),
    "Stretched to 96 x 96": lambda image: saved(image.resize((96, 96))),
    "JPEG quality 20": lambda image: saved(image, quality=20),
    "WebP": lambda image: saved(image, "WEBP", quality=60, method=0),
    "Turned, with an EXIF tag": turned,
    "Turned, with no tag": lambda image: saved(image.transpose(Image.Transpose.ROTATE_90)),
    "Mirrored": lambda image: saved(image.transpose(Image.Transpose.FLIP_LEFT_RIGHT)),
    "2% off each edge": trimmed(0.02, 0.02, 0.02, 0.02),
    "5% off each edge": trimmed(0.05, 0.05, 0.05, 0.05),
    "10% off one edge": trimmed(0, 0, 0, 0.1),
    "8% off two edges": trimmed(0.08, 0.08, 0, 0),
    "10% off each edge": trimmed(0.1, 0.1, 0.1, 0.1),
}


def planted(paths: list[Path], scratch: Path) -> Iterator[tuple[str, int, np.ndarray]]:
    """Each copy's kind, its original's row and its miniature. No photo is copied twice."""
    rows = np.random.default_rng(0).permutation(len(paths))[: PLANTED * len(CHANGES)]
    for number, row in enumerate(rows.tolist()):
        kind = list(CHANGES)[number % len(CHANGES)]
        scratch.write_bytes(CHANGES[kind](load_image(paths[row])))
        yield kind, row, miniature(scratch)


def main(folders: list[str]) -> None:
    for folder in folders:
        paths = [Path(folder, name) for name in list_photos(folder).names]
        started = time.process_time()
        photos = np.stack([miniature(path) for path in paths])
        alone = miniature_copies(photos)
        each = 1000 * (time.process_time() - started) / len(paths)
        joined = np.flatnonzero(alone != np.arange(len(paths)))
        print(f"{folder}: {len(paths):,} photos, {each:.1f} ms each")
        print(
            f"  {len(joined)} joined to another; the largest group has {np.bincount(alone).max()}"
        )
        for row in joined:
            print(f"    {paths[row].name} with {paths[alone[row]].name}")
        with TemporaryDirectory() as scratch:
            kinds, rows, copies = zip(*planted(paths, Path(scratch, "copy")), strict=True)
        groups = miniature_copies(np.concatenate([photos, copies]))
        found = Counter(compress(kinds, groups[len(paths) :] == groups[list(rows)]))
        for kind, count in Counter[str](kinds).items():
            print(f"  {kind}: {found[kind]} of {count}")


if __name__ == "__main__":
    main(sys.argv[1:])
