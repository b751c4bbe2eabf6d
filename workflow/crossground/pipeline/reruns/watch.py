"""Reruns a job when files change that only the job could name: a table's images, or its packs.

The job lists them in a file beside its output, with the token that it was given. The token
is a parameter of the job, and stays the same for as long as the files do.
"""

import json
from collections.abc import Iterable
from pathlib import Path

from crossground.store.atomic import write_text
from crossground.store.digests import digest, file_digests


def watch_token(output: str | Path, store: Path) -> str:
    try:
        watched = json.loads(_listing(output).read_bytes())
    except (OSError, ValueError):
        # Nothing says what an output without its list was made from.
        return str(Path(output).stat().st_mtime_ns) if Path(output).exists() else "first"
    now = _state(output, watched["paths"], store, watched["by_content"])
    return str(watched["token"]) if now == watched["state"] else digest(watched["token"], now)


def watch(
    output: str | Path, token: str, paths: Iterable[str | Path], store: Path, by_content: bool
) -> None:
    """Files that are never rewritten need not be read: their size and time are enough."""
    names = sorted(set(map(str, paths)))
    state = _state(output, names, store, by_content)
    watched = {"token": token, "by_content": by_content, "state": state, "paths": names}
    write_text(_listing(output), json.dumps(watched))


def _listing(output: str | Path) -> Path:
    return Path(output).with_suffix(".watched.json")


def _state(output: str | Path, names: list[str], store: Path, by_content: bool) -> str:
    if by_content:
        return digest(file_digests({name: name for name in names}, _listing(output), store))
    found = [path.stat() for path in map(Path, names) if path.exists()]
    return digest([(status.st_size, int(status.st_mtime)) for status in found])
