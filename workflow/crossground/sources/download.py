"""Checked, resumable downloads. Written on requests because pooch cannot resume a file."""

import gzip
import hashlib
import shutil
import sys
import time
import zlib
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path
from urllib.parse import urlparse
from urllib.request import url2pathname

import requests
import urllib3

from crossground.errors import InputError
from crossground.runtime.progress import progress
from crossground.store.atomic import atomic

CONNECT_SECONDS, READ_SECONDS = 20, 60
LONGEST_WAIT_SECONDS = 600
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
    """This mirror may give the file if asked again, after `wait` seconds at the earliest."""

    def __init__(self, cause: str, wait: float = 0) -> None:
        super().__init__(cause)
        self.wait = wait


def sha256_of(path: Path) -> str:
    with path.open("rb") as stream:
        return hashlib.file_digest(stream, "sha256").hexdigest()


def download(urls: Sequence[str], target: Path, sha256: str | None, pause: float = 1.0) -> str:
    """Fetches `target` from the first mirror that gives the right bytes; returns its address."""
    target.parent.mkdir(parents=True, exist_ok=True)
    # Named after the mirror, so that bytes from two mirrors are never joined.
    partials = {
        url: target.with_name(f".{target.name}.{hashlib.sha256(url.encode()).hexdigest()[:8]}")
        for url in urls
    }
    failures = []
    for url, partial in partials.items():
        try:
            compressed = _transfer_with_retries(url, partial, pause)
            # Some servers call every .gz file gzip-encoded; its bytes are then the file itself.
            if compressed and target.suffix not in (".gz", ".tgz"):
                _decompress(partial)
            _check(partial, target.name, sha256)
        except (_Refused, _Interrupted) as error:
            failures.append(f"  {url}: {error}")
        else:
            partial.replace(target)
            for abandoned in partials.values():
                abandoned.unlink(missing_ok=True)
            return url
    raise InputError("\n".join([f"could not download {target.name}", *failures, ADVICE]))


def local_file(url: str) -> Path | None:
    """Returns the file that a `file:` address names, or None for another address."""
    return Path(url2pathname(urlparse(url).path)) if url.startswith("file:") else None


def _transfer_with_retries(url: str, partial: Path, pause: float) -> bool:
    stalled, furthest = 0, _size(partial)
    while True:
        try:
            return _transfer(url, partial, answered_before=stalled > 0)
        except _Interrupted as error:
            stalled = 1 if _size(partial) > furthest else stalled + 1
            furthest = max(furthest, _size(partial))
            if stalled == ATTEMPTS:
                raise
            wait = max(error.wait, pause * 2 ** (stalled - 1))
            print(f"{url}: {error}; trying again in {wait:.0f} s", file=sys.stderr)
            time.sleep(wait)


def _size(partial: Path) -> int:
    return partial.stat().st_size if partial.exists() else 0


def _transfer(url: str, partial: Path, answered_before: bool) -> bool:
    """Completes `partial` with the bytes as they are sent, and says if they are gzip-encoded."""
    if source := local_file(url):
        if not source.is_file():
            raise _Refused("no such file")
        shutil.copyfile(source, partial)
        return False
    have = _size(partial)
    headers = {"Accept-Encoding": "identity"} | ({"Range": f"bytes={have}-"} if have else {})
    try:
        response = requests.get(
            url, headers=headers, stream=True, timeout=(CONNECT_SECONDS, READ_SECONDS)
        )
    except requests.RequestException as error:
        # A host that takes no connection is not retried, so that an offline run fails at once.
        connected = isinstance(error, requests.ReadTimeout) or any(
            isinstance(cause, urllib3.exceptions.ProtocolError) for cause in error.args
        )
        kind = _Interrupted if connected or answered_before else _Refused
        raise kind(f"cannot be reached ({type(error).__name__})") from None
    with response:
        _require_success(response, partial)
        _receive(response, partial)
    return response.headers.get("Content-Encoding", "").lower() in ("gzip", "x-gzip")


def _require_success(response: requests.Response, partial: Path) -> None:
    status = response.status_code
    if status == 416:
        partial.unlink(missing_ok=True)
        raise _Interrupted("the part already here does not fit the file")
    if status in RETRY_STATUS:
        wait = 0.0
        with suppress(urllib3.exceptions.InvalidHeader):
            wait = urllib3.Retry().parse_retry_after(response.headers.get("Retry-After", "0"))
        if wait > LONGEST_WAIT_SECONDS:
            raise _Refused(f"HTTP {status}; it asks to come back in {wait / 60:.0f} minutes")
        raise _Interrupted(f"HTTP {status}", wait)
    if not response.ok:
        raise _Refused(f"HTTP {status}")


def _receive(response: requests.Response, partial: Path) -> None:
    promised, received = int(response.headers.get("Content-Length", 0)), 0
    chunks = response.raw.stream(CHUNK, decode_content=False)
    try:
        with partial.open("ab" if response.status_code == 206 else "wb") as stream:
            for chunk in progress(chunks, f"{response.url} (MB)", -(-promised // CHUNK) or None):
                received += stream.write(chunk)
    except urllib3.exceptions.HTTPError:
        raise _Interrupted("the file arrived truncated") from None
    if received < promised:  # urllib3 1.x does not notice
        raise _Interrupted("the file arrived truncated")


def _decompress(partial: Path) -> None:
    try:
        with atomic(partial) as scratch, gzip.open(partial) as source, scratch.open("wb") as sink:
            shutil.copyfileobj(source, sink)
    except (gzip.BadGzipFile, EOFError, zlib.error):
        partial.unlink()
        raise _Refused("the server's compressed answer is damaged") from None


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
