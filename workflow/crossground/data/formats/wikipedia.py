"""The Wikipedia featured-articles set: its raw texts and images, or its 2010 features."""

import html
import re
from pathlib import Path

import numpy as np
from pydantic import model_validator

from crossground.data.decoding.matlab import read_mat
from crossground.data.decoding.matrices import check_shape, finite_rows
from crossground.data.decoding.text_files import read_lines, read_text
from crossground.data.files import Files
from crossground.data.samples import Sample, build_tables
from crossground.data.tables import RetrievalTables
from crossground.errors import Faults, InputError
from crossground.specs.part_settings import PublicRetrievalData, Split
from crossground.specs.parts import FormatPart, PublicData

BODY = re.compile(r"<text>(.*)</text>", re.DOTALL)
MATRICES = {"images": {"train": "I_tr", "test": "I_te"}, "texts": {"train": "T_tr", "test": "T_te"}}


class WikipediaData(PublicRetrievalData):
    @model_validator(mode="after")
    def _keeps_its_split(self) -> "WikipediaData":
        if self.split != Split():
            raise ValueError("`split` cannot be set, since Wikipedia has its own standard split")
        return self


def read_article(path: Path) -> str:
    """Returns an article's text.

    Many of these files are not well-formed XML, so no XML parser is used.
    """
    if (body := BODY.search(read_text(path))) is None:
        raise InputError(f"{path}: has no <text> element")
    return html.unescape(body[1]).strip()


def read_wikipedia(files: Files, settings: PublicRetrievalData) -> RetrievalTables:
    faults = Faults(str(files))
    images, texts = _read_lists(files, faults)
    for image, text in zip(images, texts, strict=True):
        try:
            image.path = files.find(f"{image.id}.jpg")
            text.text = read_article(files.find(f"{text.id}.xml"))
        except InputError as error:
            faults.add(text.where, str(error), "Complete the copy, as docs/data.md lists it.")
    return build_tables(images, texts, faults)


def read_published(files: Files, settings: PublicRetrievalData) -> RetrievalTables:
    faults = Faults(str(files))
    images, texts = _read_lists(files, faults)
    vectors = _read_features(files.find("raw_features.mat"), images, faults)
    tables = build_tables(images, texts, faults)
    tables.vectors = vectors
    return tables


def _read_lists(files: Files, faults: Faults) -> tuple[list[Sample], list[Sample]]:
    names = read_lines(files.find("categories.list"))
    categories = {str(number): name for number, (_, name) in enumerate(names, 1)}
    images, texts = [], []
    for split in ("train", "test"):
        path = files.find(f"{split}set_txt_img_cat.list")
        for number, line in read_lines(path):
            where, fields = f"{path}, line {number}", line.split()
            if len(fields) != 3 or fields[2] not in categories:
                faults.add(where, f"expected text id, image id and a label up to {len(names)}")
                continue
            text_id, image_id, label = fields[0], fields[1], categories[fields[2]]
            images.append(Sample(where, image_id, label, split))
            texts.append(Sample(where, text_id, label, split, image_id=image_id))
    return images, texts


def _read_features(path: Path, images: list[Sample], faults: Faults) -> dict[str, np.ndarray]:
    content = read_mat(path)
    for by_split in MATRICES.values():
        for split, name in by_split.items():
            rows = sum(image.split == split for image in images)
            check_shape(np.asarray(content.get(name, ())), rows, f"{path}, {name}", faults)
            if not faults.messages:
                finite_rows(content[name], f"{path}, {name}", faults)
    faults.raise_any()
    return {
        modality: np.vstack([content[name] for name in by_split.values()])
        for modality, by_split in MATRICES.items()
    }


LISTS = ("categories.list", "trainset_txt_img_cat.list", "testset_txt_img_cat.list")
PART = FormatPart(
    name="wikipedia",
    code="read_wikipedia",
    label="Wikipedia",
    summary="Sections of featured articles with a picture each, in ten classes.",
    settings=WikipediaData,
    published="read_published",
    public=PublicData(
        "wikipedia",
        {
            "raw": ("wiki_top10cats.tar.gz", "categories.list"),
            "published": (*LISTS, "raw_features.mat"),
        },
        images=2866,
        texts_per_image=10,
    ),
    place=1,
)
