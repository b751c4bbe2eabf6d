import shutil
from collections import Counter

import numpy as np
import pandas as pd
import pytest
from PIL import Image
from scipy.io import savemat

from crossground.data.files import Files
from crossground.data.formats.flickr30k import parse_caption, read_annotation, read_scenes
from crossground.data.formats.pascal50s import read_captions
from crossground.data.formats.wikipedia import read_article
from crossground.data.splitting.sample_splits import ids_in, split_samples
from crossground.data.tables import RetrievalTables
from crossground.errors import Faults
from crossground.sources.unpack import unpack
from helpers import REAL_DATA, needs_real_data, read_dataset, refusal


def test_flickr_markup_and_boxes_by_hand(tmp_path):
    box = "<bndbox><xmin>1</xmin><ymin>2</ymin><xmax>10</xmax><ymax>20</ymax></bndbox>"
    (tmp_path / "a.xml").write_text(
        "<annotation><size><width>10</width><height>20</height></size>"
        f"<object><name>5</name><name>6</name><name>0</name>{box}</object>"
        "<object><name>7</name><scene>1</scene></object></annotation>"
    )
    size, boxes = read_annotation(tmp_path / "a.xml")
    line = "[/EN#6/people/other A man] at [/EN#0/notvisual noon] in [/EN#7/scene a café] ."
    caption = parse_caption(line, boxes, "here")
    assert (size, caption.text) == ((10, 20), "A man at noon in a café .")
    assert [(p.start, p.end, p.boxes, p.chain, p.types) for p in caption.phrases] == [
        (0, 5, [[0, 1, 9, 19]], "6", ["people", "other"]),
        (9, 13, [], None, ["notvisual"]),
        (17, 23, [], "7", ["scene"]),
    ]
    assert "here: broken markup" in refusal(parse_caption, "[/EN#1/people a man", {}, "here")


def test_a_resized_image_is_an_error_unless_rescaling_is_on(corpus, tmp_path):
    Image.new("RGB", (50, 50)).save(tmp_path / "1003.jpg")
    roots, settings = [tmp_path, corpus / "flickr30k"], {"format": "flickr30k"}
    assert "is 50x50, but annotated as 160x120" in refusal(read_dataset, roots, settings)
    assert set(read_dataset(roots, settings | {"rescale_images": True}).images["width"]) == {160}


def test_a_subset_keeps_all_training_text_and_no_other(corpus):
    settings = {"format": "flickr30k", "subset": {"train": 3, "val": 2, "test": 1}}
    tables = read_dataset([corpus / "flickr30k"], settings)
    assert Counter(tables.images["split"]) == settings["subset"]
    assert set(tables.corpus["image_id"]) == set(
        (corpus / "flickr30k/train.txt").read_text().split()
    )


def test_wikipedia_texts_with_dotted_ids_and_bad_xml(corpus, tmp_path):
    (tmp_path / "article0-2.0.xml").write_text("<document><text>\nR & D &mdash; 5 < 6\n</text>")
    tables = read_dataset([tmp_path, corpus / "wikipedia"], {"format": "wikipedia"})
    assert tables.texts.iloc[0][["id", "text"]].tolist() == ["article0-2.0", "R & D — 5 < 6"]
    shutil.copytree(
        corpus / "wikipedia", tmp_path / "copy", ignore=shutil.ignore_patterns("photo3.jpg")
    )
    assert "line 4: " in refusal(read_dataset, [tmp_path / "copy"], {"format": "wikipedia"})


def test_the_other_pascal_form_is_cut_to_fifty_captions(tmp_path):
    entries = np.empty((1, 2), [("name", object), ("sentences", object)])
    for number, count in enumerate((50, 120)):
        entries[0, number] = (
            f"folder/{number}.jpg",
            np.array([f"c{n}" for n in range(count)], object),
        )
    savemat(tmp_path / "p.mat", {"train_sent_final": entries})
    assert read_captions(tmp_path / "p.mat")["1.jpg"] == [f"c{n}" for n in range(50)]


@pytest.mark.parametrize("balanced", [True, False])
def test_splits_keep_captions_with_their_image_and_ignore_row_order(corpus, balanced):
    tables = read_dataset([corpus / "pascal50s"], {"format": "pascal50s"})
    split = split_samples(tables, 3, test=1 / 3, balanced=balanced)
    tested = set(ids_in(split, "images", "test"))
    assert len(tested) == 12
    assert {key.partition("#")[0] for key in ids_in(split, "texts", "test")} == tested
    tables.images = tables.images[::-1].reset_index(drop=True)
    assert set(ids_in(split_samples(tables, 3, 1 / 3, 0, balanced), "images", "test")) == tested
    assert set(ids_in(split_samples(tables, 4, 1 / 3, 0, balanced), "images", "test")) != tested


@pytest.mark.parametrize("seed", range(8))
def test_a_group_stays_on_one_side_and_every_class_can_be_learned(seed):
    rng = np.random.default_rng(seed)
    contents, labels = rng.integers(25, size=40), np.r_[np.arange(38) % 3, 3, 3]
    ids = list(map(str, range(40)))
    images = pd.DataFrame({"id": ids, "label": labels, "split": None, "group": contents})
    split = split_samples(RetrievalTables(images, images.assign(image_id=ids)), seed, 0.3, 0.1)
    parts = split.query("modality == 'images'")["split"]
    assert (parts.groupby(contents).nunique() == 1).all() and (parts == "test").any()
    assert ((parts == "train").groupby(labels).sum() >= 2).all()


@needs_real_data
@pytest.mark.slow
def test_real_flickr30k_counts(tmp_path):
    unpack(next((REAL_DATA / "flickr30k").glob("annotations.*")), tmp_path / "a", 1)
    faults, counts = Faults("Flickr30K"), Counter()
    scenes, _ = read_scenes(Files([tmp_path / "a", REAL_DATA / "flickr30k"]), None, faults)
    faults.raise_any()
    for scene in scenes:
        for phrase in (phrase for caption in scene.captions for phrase in caption.phrases):
            counts.update((scene.split, least) for least in range(min(len(phrase.boxes), 2) + 1))
            counts.update(phrase.types if phrase.boxes and scene.split == "test" else ())
    assert [[counts[split, least] for least in range(3)] for split in ("train", "val", "test")] == [
        [524_520, 427_226, 94_309],
        [17_728, 14_433, 3_177],
        [17_519, 14_481, 2_907],
    ]
    types = "people clothing bodyparts animals vehicles instruments scene other".split()
    assert [counts[name] for name in types] == [5656, 2306, 523, 518, 400, 162, 1619, 3374]


@needs_real_data
@pytest.mark.slow
def test_real_retrieval_data():
    pascal = read_dataset([REAL_DATA / "pascal50s"], {"format": "pascal50s"})
    assert (len(pascal.texts), pascal.texts["primary"].sum()) == (50_000, 1000)
    assert set(Counter(pascal.images["label"]).values()) == {50}
    sentences = read_dataset([REAL_DATA / "pascal50s"], {"format": "pascal_sentences"})
    assert Counter(sentences.texts["text"].str.count("\n") + 1) == {5: 996, 4: 3, 6: 1}
    wikipedia = read_dataset([REAL_DATA / "wikipedia"], {"format": "wikipedia"}, "published")
    assert Counter(wikipedia.images["split"]) == {"train": 2173, "test": 693}
    assert wikipedia.vectors["texts"].sum(axis=1) == pytest.approx(1)
    for path in (REAL_DATA / "wikipedia").glob("sample/texts/*.xml"):
        assert len(article := read_article(path)) > 200 and "&mdash;" not in article
