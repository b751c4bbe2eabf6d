"""Downloads the PASCAL Sentence images, which are published one by one."""

import hashlib
from collections import Counter
from collections.abc import Sequence
from pathlib import Path

from crossground.data.pascal_page import Entry, read_page
from crossground.errors import InputError
from crossground.runtime.progress import progress
from crossground.sources.download import ADVICE, download, sha256_of
from crossground.store.atomic import remove


def download_images(page: Path, urls: Sequence[str], target: Path, sha256: str | None) -> None:
    """Downloads the PASCAL images from their mirrors.

    Each address holds `{name}` and perhaps `{category}`. Finished files survive a failure.

    If the set's checksum is wrong, the mirror that gave most of it is dropped for the others.
    """
    partial = target.with_name(f".{target.name}.partial")
    entries, mirrors = read_page(page), list(urls)
    failures = ["could not download the PASCAL images"]
    while mirrors:
        try:
            served = _fetch_missing(entries, mirrors, partial)
        except InputError as error:
            raise InputError("\n".join([*failures, str(error)])) from None
        found = set_checksum([partial / entry.name for entry in entries])
        if sha256 in (None, found):
            remove(target)
            partial.replace(target)
            return
        remove(partial)
        if served.total() == len(entries):  # else the fault may lie in what an earlier run left
            mirrors.remove(wrong := served.most_common(1)[0][0])
            failures.append(f"  {wrong}: wrong checksum of the set: expected {sha256}, got {found}")
    raise InputError("\n".join([*failures, ADVICE]))


def set_checksum(images: Sequence[Path]) -> str:
    """Returns the SHA-256 of the listing that `LC_ALL=C sha256sum *.jpg` prints."""
    listing = "".join(f"{sha256_of(path)}  {path.name}\n" for path in sorted(images))
    return hashlib.sha256(listing.encode()).hexdigest()


def _fetch_missing(entries: Sequence[Entry], mirrors: Sequence[str], folder: Path) -> Counter[str]:
    """Fetches the missing images, and returns how many each mirror gave.

    The mirror that gave the last image is asked first.
    """
    served: Counter[str] = Counter()
    for entry in progress(entries, "PASCAL images"):
        if not (folder / entry.name).exists():
            filled = {url.format(name=entry.name, category=entry.category): url for url in mirrors}
            good = filled[download(list(filled), folder / entry.name, None)]
            served[good] += 1
            mirrors = [good, *(url for url in mirrors if url != good)]
    return served
