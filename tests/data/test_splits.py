"""Copies and groups stay on one side, and a user's own split is used."""

import zlib

import numpy as np
import pandas as pd
import pytest
from PIL import Image, ImageDraw

from crossground.data.splitting import copies
from crossground.data.splitting.names import split_named
from crossground.data.splitting.sample_groups import group_samples
from crossground.data.splitting.sample_splits import split_samples, summary_of
from crossground.data.splitting.summary import SplitSummary, for_terminal
from crossground.data.tables import RetrievalTables
from crossground.errors import Faults
from crossground.retrieval.collection import Collection, Samples
from helpers import read_dataset, refusal


def photo(seed):
    pixels = np.random.default_rng(seed).integers(255, size=(9, 12, 3), dtype="u1")
    return Image.fromarray(pixels).resize((120, 90))


def save(folder, names):
    for name in names:
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        photo(zlib.crc32(name.encode())).save(folder / name)
    return names


def tree(folder, *patterns, classes=("cat", "dog")):
    names = [f"{p.format(c)}/{c}{n}.jpg" for p in patterns for c in classes for n in range(3)]
    return save(folder, names)


def read(path, data_format, **settings):
    return read_dataset([path], {"format": data_format, "path": str(path), **settings})


@pytest.mark.parametrize(
    ("split", "names"),
    [
        ("train", "seg_train train2017 TRAINING TrainImages trainset instances_train.json"),
        ("val", "Validation valid val2017 dev"),
        ("test", "Test seg_test test-dev2017 evaluation"),
        (None, "contest interval train_test_split images"),
    ],
)
def test_a_split_is_named_in_any_usual_spelling(split, names):
    assert set(map(split_named, names.split())) == {split}


def test_each_kind_of_copy_joins_its_photo_and_no_other(tmp_path):
    exif = Image.Exif()
    exif[0x0112] = 6
    for number in range(6):
        image = photo(number)
        turned = image.transpose(Image.Transpose.ROTATE_90)
        image.save(tmp_path / f"{number}-whole.png")
        image.resize((50, 50)).save(tmp_path / f"{number}-small.webp")
        image.save(tmp_path / f"{number}-poor.jpg", quality=30)
        image.crop((7, 4, 116, 90)).save(tmp_path / f"{number}-trimmed.jpg")
        turned.save(tmp_path / f"{number}-tagged.jpg", exif=exif)
        turned.save(tmp_path / f"{number}-turned.jpg")
    assert copies.picture_copies(sorted(tmp_path.iterdir())).tolist() == [
        row // 6 * 6 for row in range(36)
    ]


def test_shapes_on_white_do_not_chain(tmp_path):
    rng = np.random.default_rng(0)
    for number in range(80):
        image, (x, y) = Image.new("RGB", (96, 96), "white"), rng.integers(25, 35, size=2)
        ImageDraw.Draw(image).rectangle([x, y, *rng.integers(55, 75, size=2)], "red")
        image.save(tmp_path / f"{number}.png")
    assert np.bincount(copies.picture_copies(list(tmp_path.iterdir()))).max() <= 3


def test_each_of_many_near_blank_pictures_is_compared_with_only_a_few(monkeypatch):
    compared = []

    def counting(first, second):
        compared.append(len(first))
        return np.zeros(len(first), bool)

    monkeypatch.setattr(copies, "are_copies", counting)
    blank = np.random.default_rng(0).integers(254, 256, (1500, 3, 32, 32), dtype="u1")
    blank[:, :, :4] = 200
    copies.miniature_copies(blank)
    assert len(blank) <= sum(compared) <= 6 * len(blank)


def test_copies_are_found_among_more_pictures_than_are_compared_at_once(monkeypatch):
    monkeypatch.setattr("crossground.data.splitting.near_pairs.MOST_COMPARED", 32)
    monkeypatch.setattr("crossground.data.splitting.near_pairs.TRAINED_FOR_LIST", 8)
    photos = [photo(seed) for seed in range(100)]
    both = [*photos, *(image.crop((3, 2, 118, 88)) for image in photos)]
    miniatures = np.array([image.resize((32, 32)) for image in both]).transpose(0, 3, 1, 2)
    assert copies.miniature_copies(miniatures).tolist() == [*range(100)] * 2


@pytest.mark.parametrize(
    ("patterns", "splits", "said"),
    [
        (["train/{}", "val/{}"], ["train", "test"], "test 6, from the folder val/ (the validation"),
        (["Training/{}", "valid/{}", "Test/{}"], ["train", "val", "test"], "val 6, from the"),
        (["seg_train/seg_train/{}", "seg_test/seg_test/{}"], ["train", "test"], "seg_test/"),
        (["set/train/images/{}", "set/test/images/{}"], ["train", "test"], "set/test/"),
        (["{}/train", "{}/test"], ["train", "test"], "cat/test/, dog/test/"),
        (["photos/{}", "test/{}"], ["train", "test"], "train 6, from the folder photos/"),
        (["train/{}", "test/{}", "extra/{}"], ["train", "test"], "6 pictures in the folder extra/"),
        (["train/{}", "val/{}", "test/all"], ["train", "test"], "test/: no class is named"),
    ],
)
def test_class_folders_keep_their_split(tmp_path, patterns, splits, said):
    tree(tmp_path, *patterns)
    tables = read(tmp_path, "folders")
    expected = {
        f"{pattern.format(label)}/{label}{number}.jpg": (label, split)
        for pattern, split in zip(patterns, splits, strict=False)
        for label in ("cat", "dog")
        for number in range(3)
    }
    assert {row.id: (row.label, row.split) for row in tables.images.itertuples()} == expected
    assert said in " ".join([*tables.splits.lines(), *tables.faults.notices])


@pytest.mark.parametrize("pattern", ["{}", "{}/images", "wrapper/{}", "train/{}"])
def test_a_class_may_be_named_like_a_split(tmp_path, pattern):
    tree(tmp_path, pattern, classes=("train", "test tube", "dog"))
    images = read(tmp_path, "folders").images
    assert set(images["label"]) == {"train", "test tube", "dog"} and images["split"].isna().all()


@pytest.mark.parametrize(
    ("pattern", "held_out"),
    [("{}/{}.jpg", "test"), ("a/{}2017/{}.jpg", "val"), ("{}_{}.jpg", "test")],
)
def test_one_metadata_file_keeps_the_split_of_its_paths(tmp_path, pattern, held_out):
    names = save(tmp_path, [pattern.format(s, n) for s in ("train", held_out) for n in range(4)])
    pd.DataFrame({"file_name": names, "text": names}).to_csv(tmp_path / "metadata.csv")
    assert list(read(tmp_path, "imagefolder").images["split"]) == ["train"] * 4 + ["test"] * 4


def test_held_out_copies_and_group_mates_are_left_out_and_counted(tmp_path):
    names = save(tmp_path, [f"{n}.jpg" for n in range(10)])
    for copy, original in ((4, 0), (6, 1)):
        Image.open(tmp_path / names[original]).reduce(2).save(tmp_path / names[copy])
    given = ["train"] * 4 + ["val"] * 2 + ["test"] * 4
    table = pd.DataFrame({"image": names, "text": names, "split": given, "patient": ""})
    table.loc[[2, 7], "patient"] = "Ann"
    table.to_csv(path := tmp_path / "t.csv")
    tables = read(path, "table", columns={"group": "patient"})
    split = split_samples(tables, 0)
    left_out = split["id"][~split["split"].isin(given)]
    assert set(left_out) == {f"{n}.jpg{text}" for n in (4, 6, 7) for text in ("", "#0")}
    assert tables.splits.counts == {"train": 4, "val": 1, "test": 2}
    assert "Left out 2 test pictures" in tables.splits.lines()[-1]
    table.assign(group=list("aabbccaabb")).to_csv(path)
    assert "every test picture has a copy or a group mate" in refusal(read, path, "table")
    table.drop(columns="split").assign(group="one").to_csv(path)
    assert "make 1 group, too few" in refusal(read, path, "table")


def vector_tables(image_vectors, text_vectors, labels, published=False):
    ids = [f"{n:03}" for n in range(len(labels))]
    images = pd.DataFrame({"id": ids, "label": labels, "split": None, "path": None})
    vectors = {"images": image_vectors, "texts": text_vectors}
    tables = RetrievalTables(images, images.assign(image_id=ids), vectors, published=published)
    group_samples(tables, Faults("vectors"))
    return tables


def test_a_benchmark_keeps_its_draw_and_counts_its_copies():
    distinct, labels = np.eye(40), ["a", "b"] * 20
    tables = vector_tables(distinct[np.arange(40) % 20], distinct, labels, published=True)
    split = split_samples(tables, 0)
    pd.testing.assert_frame_equal(
        split, split_samples(vector_tables(distinct, distinct, labels), 0)
    )
    first, second = (split["split"][:40] == "test").to_numpy().reshape(2, 20)
    assert summary_of(tables, split).copied == {"test": (first != second).sum()}


def test_equal_text_vectors_stay_together_unless_they_describe_a_class():
    distinct, labels = np.eye(40), ["a", "b"] * 20
    for kinds, groups in ((20, 20), (2, 40)):
        tables = vector_tables(distinct, distinct[np.arange(40) % kinds], labels)
        assert tables.images["group"].nunique() == groups


@pytest.mark.parametrize("seed", range(4))
def test_folds_keep_groups_whole_and_never_hold_out_all_of_a_class(seed):
    rows = np.arange(43)
    groups = np.r_[np.random.default_rng(seed).integers(12, size=40), 99, 99, 99]
    samples = Samples(np.eye(43), np.r_[rows[:40] % 2, 2, 2, 2], rows, rows, groups)
    held = []
    for fitted_on, held_out in Collection(samples, samples, samples[:0]).folds(5, seed):
        assert not set(groups[fitted_on.texts.ids]) & set(groups[held_out.images.ids])
        held += held_out.images.ids.tolist()
    assert sorted(held) == list(range(40))


def test_the_terminal_counts_a_benchmarks_copies_only_if_there_are_any():
    none, one = (
        SplitSummary.of(["a", "b"], ["train", "test"], [False, copied], {}, published=True).lines()
        for copied in (False, True)
    )
    assert "No test picture has a copy" in none[1] and for_terminal(none) == none[:1]
    assert "a copy of 1 test picture" in for_terminal(one)[1]
