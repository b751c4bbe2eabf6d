"""Downloads the PASCAL Sentence images, which are published one by one."""

import hashlib
from collections.abc import Sequence
from pathlib import Path

from crossground.atomic import remove
from crossground.datasets.pascal_page import read_page
from crossground.errors import InputError
from crossground.progress import progress
from crossground.sources.download import download, sha256_of


def download_images(page: Path, urls: Sequence[str], target: Path, sha256: str | None) -> None:
    """Each address holds `{name}` and perhaps `{category}`. Finished files survive a failure.

    `sha256` is that of the listing which `LC_ALL=C sha256sum *.jpg` prints.
    """
    partial = target.with_name(f".{target.name}.partial")
    entries = read_page(page)
    for entry in progress(entries, "PASCAL images"):
        if not (partial / entry.name).exists():
            filled = [url.format(name=entry.name, category=entry.category) for url in urls]
            download(filled, partial / entry.name, None)
    names = sorted(entry.name for entry in entries)
    listing = "".join(f"{sha256_of(partial / name)}  {name}\n" for name in names)
    if sha256 and (found := hashlib.sha256(listing.encode()).hexdigest()) != sha256:
        raise InputError(
            f"{partial}: wrong checksum of the images: expected {sha256}, got {found}. "
            "Delete this folder to download them again."
        )
    remove(target)
    partial.replace(target)
