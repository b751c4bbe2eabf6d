"""The UIUC PASCAL Sentence page: each image's category and its (about) five captions."""

import html
import re
from pathlib import Path
from typing import NamedTuple

from crossground.data.decoding.text_files import read_text
from crossground.errors import InputError

IMAGE = re.compile(r'<img src="([\w-]+)/([\w-]+\.jpg)"')
CAPTION = re.compile(r"<tr><td>([^<]*)</td></tr>")


class Entry(NamedTuple):
    category: str
    name: str
    captions: list[str]


def read_page(path: Path) -> list[Entry]:
    pieces = IMAGE.split(read_text(path))[1:]
    entries = [
        Entry(category, name, [html.unescape(text).strip() for text in CAPTION.findall(rest)])
        for category, name, rest in zip(pieces[::3], pieces[1::3], pieces[2::3], strict=True)
    ]
    if not entries:
        raise InputError(f"{path}: lists no <category>/<id>.jpg; it is not the UIUC page")
    return sorted(entries, key=lambda entry: entry.name)
