"""Checked, resumable downloads. Written on requests because pooch cannot resume a file."""

import hashlib
import shutil
import sys
import time
from collections.abc import Sequence
from pathlib import Path
from urllib.parse import urlparse
from urllib.request import url2pathname

import requests

from crossground.errors import InputError
from crossground.progress import progress

CONNECT_SECONDS, READ_SECONDS = 4, 60
CHUNK = 1 << 20
ATTEMPTS = 4
RETRY_STATUS = {408, 429, 500, 502, 503, 504}
ADVICE = (
    "To use a local copy, set data_dir or the data set's path (docs/data.md).\n"
    "To try crossground with no download, run `make demo` or `crossground run --preset demo`."
)


class _Refused(Exception):
    """This mirror will not give the file."""


class _Interrupted(Exception):
    """This mirror may give the file if asked again."""


def sha256_of(path: Path) -> str:
    with path.open("rb") as stream:
        return hashlib.file_digest(stream, "sha256").hexdigest()


def download(urls: Sequence[str], target: Path, sha256: str | None, pause: float = 1.0) -> None:
    """Fetches `target` from the first mirror that gives the right bytes."""
    target.parent.mkdir(parents=True, exist_ok=True)
    failures = []
    for url in urls:
        # Named after the mirror, so that bytes from two mirrors are never joined.
        partial = target.with_name(f".{target.name}.{hashlib.sha256(url.encode()).hexdigest()[:8]}")
        try:
            _transfer_with_retries(url, partial, pause)
            _check(partial, target.name, sha256)
        except (_Refused, _Interrupted) as error:
            failures.append(f"  {url}: {error}")
        else:
            partial.replace(target)
            return
    raise InputError("\n".join([f"could not download {target.name}", *failures, ADVICE]))


def _transfer_with_retries(url: str, partial: Path, pause: float) -> None:
    stalled, furthest = 0, _size(partial)
    while True:
        try:
            return _transfer(url, partial, answered_before=stalled > 0)
        except _Interrupted as error:
            stalled = 1 if _size(partial) > furthest else stalled + 1
            furthest = max(furthest, _size(partial))
            if stalled == ATTEMPTS:
                raise
            print(f"{url}: {error}; trying again", file=sys.stderr)
            time.sleep(pause * 2 ** (stalled - 1))


def _size(partial: Path) -> int:
    return partial.stat().st_size if partial.exists() else 0


def _transfer(url: str, partial: Path, answered_before: bool) -> None:
    if url.startswith("file:"):
        source = Path(url2pathname(urlparse(url).path))
        if not source.is_file():
            raise _Refused("no such file")
        shutil.copyfile(source, partial)
        return
    have = _size(partial)
    headers = {"Accept-Encoding": "identity"} | ({"Range": f"bytes={have}-"} if have else {})
    try:
        response = requests.get(
            url, headers=headers, stream=True, timeout=(CONNECT_SECONDS, READ_SECONDS)
        )
    except requests.RequestException as error:
        # A host that never answered is not retried, so that an offline run fails at once.
        kind = _Interrupted if answered_before else _Refused
        raise kind(f"cannot be reached ({type(error).__name__})") from None
    with response:
        _receive(response, partial)


def _receive(response: requests.Response, partial: Path) -> None:
    status = response.status_code
    if status == 416:
        partial.unlink(missing_ok=True)
        raise _Interrupted("the part already here does not fit the file")
    if not response.ok:
        raise (_Interrupted if status in RETRY_STATUS else _Refused)(f"HTTP {status}")
    megabytes = -(-int(response.headers.get("Content-Length", 0)) // CHUNK) or None
    try:
        with partial.open("ab" if status == 206 else "wb") as stream:
            for chunk in progress(response.iter_content(CHUNK), f"{response.url} (MB)", megabytes):
                stream.write(chunk)
    except requests.RequestException:
        raise _Interrupted("the file arrived truncated") from None


def _check(partial: Path, name: str, sha256: str | None) -> None:
    with partial.open("rb") as stream:
        start = stream.read(512).lstrip(b"\xef\xbb\xbf \t\r\n").lower()
    cause = None
    if not start:
        cause = "the file is empty"
    elif start.startswith((b"<!doctype html", b"<html")) and not name.endswith(".html"):
        cause = "the server sent a web page in place of the file"
    elif sha256 and (found := sha256_of(partial)) != sha256:
        cause = f"wrong checksum: expected {sha256}, got {found}"
    if cause:
        partial.unlink()
        raise _Refused(cause)
