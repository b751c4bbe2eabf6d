"""Pascal Sentence as the literature uses it: an image's UIUC captions together are one text."""

from typing import Any

from crossground.data.files import Files
from crossground.data.pascal_page import read_page
from crossground.data.samples import Sample, build_tables
from crossground.data.tables import RetrievalTables
from crossground.errors import Faults


def read_pascal_sentences(files: Files, settings: dict[str, Any]) -> RetrievalTables:
    page = files.find("index.html")
    images, texts = [], []
    for category, name, captions in read_page(page):
        key, where = name.removesuffix(".jpg"), f"{page}, {name}"
        images.append(Sample(where, key, category, path=files.get(name) or page.parent / name))
        texts.append(Sample(where, key, category, text="\n".join(captions), image_id=key))
    return build_tables(images, texts, Faults(str(files)))


PART = read_pascal_sentences
