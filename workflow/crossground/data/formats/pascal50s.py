"""PASCAL-50S: the PASCAL Sentence images with 50 captions each, of which the last is the query."""

from pathlib import Path

from crossground.data.decoding.matlab import read_mat
from crossground.data.files import Files
from crossground.data.pascal_page import read_page
from crossground.data.samples import Sample, build_tables
from crossground.data.tables import RetrievalTables
from crossground.errors import Faults, InputError
from crossground.specs.part_settings import PublicRetrievalData
from crossground.specs.parts import FormatPart, PublicData

CAPTIONS = 50
# The two forms in circulation: the struct's name, and its fields for the image and the captions.
FORMS = {"refs": ("image", "sent"), "train_sent_final": ("name", "sentences")}


def read_captions(path: Path) -> dict[str, list[str]]:
    content = read_mat(path)
    for struct, (image, captions) in FORMS.items():
        if struct in content:
            try:
                return {
                    name.rpartition("/")[2]: [
                        str(caption).strip() for caption in sentences[:CAPTIONS]
                    ]
                    for name, sentences in zip(
                        content[struct][image], content[struct][captions], strict=True
                    )
                }
            except (LookupError, TypeError, ValueError, AttributeError):
                raise InputError(f"{path}: {struct} needs {image} and {captions}") from None
    raise InputError(f"{path}: holds neither of {' and '.join(FORMS)}")


def read_pascal50s(files: Files, settings: PublicRetrievalData) -> RetrievalTables:
    page, mat = files.find("index.html"), files.find("pascal50S.mat")
    captions, faults = read_captions(mat), Faults(str(files))
    images, texts = [], []
    for category, name, _ in read_page(page):
        key = name.removesuffix(".jpg")
        images.append(Sample(str(page), key, category, path=files.get(name) or page.parent / name))
        sentences = captions.get(name, [])
        if not sentences:
            faults.add(mat, f"no captions for {name}")
        for number, text in enumerate(sentences):
            sample = Sample(f"{mat}, {name}", f"{key}#{number}", category, text=text, image_id=key)
            sample.primary = number == len(sentences) - 1
            texts.append(sample)
    return build_tables(images, texts, faults)


PART = FormatPart(
    name="pascal50s",
    code="read_pascal50s",
    label="PASCAL-50S",
    summary="A thousand photos of 20 classes, with 50 captions each.",
    settings=PublicRetrievalData,
    public=PublicData(
        "pascal50s",
        {"raw": ("index.html", "pascal50S.mat", "images")},
        images=1000,
        texts_per_image=CAPTIONS,
    ),
    many_captions=True,
    place=2,
)
