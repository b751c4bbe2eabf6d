"""Pascal Sentence as the literature uses it: an image's UIUC captions together are one text."""

from crossground.data.files import Files
from crossground.data.pascal_page import read_page
from crossground.data.samples import Sample, build_tables
from crossground.data.tables import RetrievalTables
from crossground.errors import Faults
from crossground.specs.part_settings import PublicRetrievalData
from crossground.specs.parts import FormatPart, PublicData


def read_pascal_sentences(files: Files, settings: PublicRetrievalData) -> RetrievalTables:
    page = files.find("index.html")
    images, texts = [], []
    for category, name, captions in read_page(page):
        key, where = name.removesuffix(".jpg"), f"{page}, {name}"
        images.append(Sample(where, key, category, path=files.get(name) or page.parent / name))
        texts.append(Sample(where, key, category, text="\n".join(captions), image_id=key))
    return build_tables(images, texts, Faults(str(files)))


PART = FormatPart(
    name="pascal_sentences",
    code="read_pascal_sentences",
    label="Pascal Sentence",
    summary="The same photos, each with five other captions as one text.",
    settings=PublicRetrievalData,
    public=PublicData(
        "pascal50s", {"raw": ("index.html", "images")}, images=1000, texts_per_image=5
    ),
    place=3,
)
