"""Box data sets, laid out as the labelling tools export them."""

import json
from pathlib import Path

import numpy as np
import pytest
from PIL import Image
from pycocotools import mask as coco_masks

from crossground.data.annotations.shapes import around_runs, around_turned
from crossground.specs.catalogue import parse_settings
from helpers import read_dataset, refusal

BOX, LINE = [40, 30, 59, 49], "0 0.5 0.5 0.2 0.25"  # in a picture of 100 x 80
SPLITS = {"train": [0, 1, 2], "val": [3], "test": [4, 5]}
XML = "<annotation><object><name>crate</name>{}</object></annotation>"
BNDBOX = "<bndbox><xmin>41</xmin><ymin>31</ymin><xmax>60</xmax><ymax>50</ymax></bndbox>"


@pytest.fixture(autouse=True)
def in_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def write(path, text):
    Path(path).parent.mkdir(parents=True, exist_ok=True)
    Path(path).write_text(text)


def photo(path, number, size=(100, 80)):
    """Its first pixel's red gives its number back."""
    pixels = np.random.default_rng(number).integers(256, size=(8, 10, 3), dtype=np.uint8)
    pixels[0, 0, 0] = number
    Path(path).parent.mkdir(parents=True, exist_ok=True)
    Image.fromarray(pixels).resize(size, Image.Resampling.NEAREST).save(path)


def read(**settings):
    return read_dataset(parse_settings("formats", settings).files(), settings)


def splits_of(tables):
    found = {}
    for row in tables.images.itertuples():
        found.setdefault(row.split, []).append(Image.open(row.path).getpixel((0, 0))[0])
    return {split: sorted(numbers) for split, numbers in found.items()}


def boxes_of(tables):
    assert len(tables.phrases) == len(tables.images)
    return {tuple(boxes) for boxes in tables.phrases["boxes"]}


def lay_out(image, text, content=LINE, names=tuple(SPLITS), lists=None, line=None):
    """The patterns take a subset's name as {s}, a number as {n}, and its place there as {k}."""
    for name, numbers in zip(names, SPLITS.values(), strict=True):
        for place, number in enumerate(numbers):
            photo(image.format(s=name, n=number, k=place), number)
            if text:
                write(text.format(s=name, n=number, k=place), content)
        if lists:
            lines = (line.format(s=name, n=number, k=k) for k, number in enumerate(numbers))
            write(lists.format(s=name), "\n".join(lines))


ABC, CVAT = ("a", "b", "c"), ("Train", "Validation", "Test")
ULTRALYTICS = ("d/images/{s}/{k}.png", "d/labels/{s}/{k}.txt")
FLAT = ("d/images/{n}.png", "d/labels/{n}.txt")
YOLO_EXPORTS = {
    "folders of any name": (
        ULTRALYTICS,
        {"names": ABC},
        "train: images/a\nval: [images/b]\ntest: ./images/c/",
    ),
    "lists": (
        FLAT,
        {"names": ABC, "lists": "d/{s}.txt", "line": "./images/{n}.png"},
        "train: a.txt\nval: b.txt\ntest: c.txt",
    ),
    "lists of another machine": (
        FLAT,
        {"lists": "d/autosplit_{s}.txt", "line": "C:\\work\\images\\{n}.png"},
        "",
    ),
    "path": (
        ("d/all/images/{s}/{k}.png", "d/all/labels/{s}/{k}.txt"),
        {"names": ABC},
        "path: all\ntrain: images/a\nval: images/b\ntest: images/c",
    ),
    "path elsewhere": (
        ("far/images/{s}/{k}.png", "far/labels/{s}/{k}.txt"),
        {"names": ABC},
        "path: ../far\ntrain: images/a\nval: images/b\ntest: images/c",
    ),
    "roboflow": (
        ("d/{s}/images/{k}.png", "d/{s}/labels/{k}.txt"),
        {"names": ABC},
        "train: ../a/images\nval: ../b/images\ntest: ../c/images",
    ),
    "folders of another machine": (
        ULTRALYTICS,
        {"names": ABC},
        "train: /content/x/images/a\nval: /content/x/images/b\ntest: D:\\x\\images\\c",
    ),
    "cvat": (
        ULTRALYTICS,
        {"names": CVAT, "lists": "d/{s}.txt", "line": "data/images/{s}/{k}.png"},
        "path: .\nTrain: Train.txt\nValidation: Validation.txt\nTest: Test.txt",
    ),
    "capitals": (("d/Images/{s}/{k}.png", "d/Labels/{s}/{k}.txt"), {"names": CVAT}, ""),
    "no test key": (ULTRALYTICS, {}, "train: images/train\nval: images/val\ntest:"),
    "names": (("d/images/{s}_{k}.png", "d/labels/{s}_{k}.txt"), {}, ""),
    "all listed for training": (
        ("d/images/train/{s}/{k}.png", "d/labels/train/{s}/{k}.txt"),
        {},
        "train: images/train",
    ),
    "photos of masks": (
        ("d/masks/images/{s}/{k}_mask.png", "d/masks/labels/{s}/{k}_mask.txt"),
        {},
        "",
    ),
    "a wrapper": (("d/my_training/{s}/{k}.png", "d/my_training/{s}/{k}.txt"), {}, ""),
}


@pytest.mark.parametrize("export", YOLO_EXPORTS)
def test_a_yolo_split_is_kept(export):
    patterns, options, described = YOLO_EXPORTS[export]
    lay_out(*patterns, **options)
    write("d/crates.yml", f"{described}\nnames: [crate]")
    for path in ("d", "d/crates.yml"):
        tables = read(format="yolo", path=path)
        assert splits_of(tables) == SPLITS and boxes_of(tables) == {tuple(BOX)}
        assert not tables.faults.notices


def test_darknets_lists_are_kept_and_named_where_the_pictures_lie_apart():
    lists = {"lists": "d/{s}.txt", "line": "data/obj_{s}_data/{n}.png"}
    lay_out("photos/{n}.png", "d/obj_{s}_data/{n}.txt", names=ABC, **lists)
    write("d/obj.data", "classes = 1\ntrain = data/a.txt\nvalid = data/b.txt\ntest = data/c.txt")
    write("d/obj.names", "crate\n")
    tables = read(format="yolo", path="d", image_dir="photos")
    assert splits_of(tables) == SPLITS and boxes_of(tables) == {tuple(BOX)}
    assert "val 1, from the list data/b.txt" in tables.splits.count_line()


def test_a_split_that_repeats_another_trains_on_no_test_picture():
    lay_out(*ULTRALYTICS, names=ABC)
    write("d/data.yaml", "train: [images/a, images/b]\nval: images/c\ntest: images/c\nnames: [x]")
    tables = read(format="yolo", path="d")
    assert splits_of(tables)["test"] == SPLITS["test"] and len(tables.images) == 6
    assert "only test keeps" in tables.faults.notices[0]
    write("d/data.yaml", "train: images\nval: images\nnames: [x]")
    assert len(read(format="yolo", path="d").images) == 6


def test_a_subset_that_cannot_be_placed_is_named_and_not_trained_on():
    lay_out(*ULTRALYTICS, names=("train", "val", "kept_back"))
    write("d/classes.txt", "crate")
    tables = read(format="yolo", path="d")
    assert not tables.images["path"].str.contains("kept_back").any()
    assert "2 pictures" in tables.faults.notices[0] and "kept_back" in tables.faults.notices[0]
    write("d/data.yaml", "train: a.txt\nval: b.txt\nnames: [crate]")
    assert "`val` is b.txt, where there is no picture" in refusal(read, format="yolo", path="d")


@pytest.mark.parametrize(
    ("line", "described"),
    [
        (f"{LINE} 0.45 0.45 0.55 0.55", "kpt_shape: [2, 2]"),
        (f"{LINE} 0.45 0.45 0.9 0.55 0.55 0.8 0.7", "kpt_shape: [2, 3]"),  # and a confidence
        (f"{LINE} 0.45 0.45 2 0 0 0", ""),  # Label Studio's keypoints
        (f"{LINE} 0.9", ""),
        (f"{LINE} 17", ""),  # CVAT's track
        (f"{LINE} 0.9 17", ""),
        ("0 0.4 0.375 0.6 0.375 0.5 0.625", ""),
        ("0 0.4 0.375 0.6 0.375 0.5 0.625 0.9", ""),
        ("0 0.5 0.375 0.6 0.5 0.5 0.625 0.4 0.5", ""),  # an oriented box
    ],
)
def test_every_form_of_yolo_line_gives_the_box(line, described):
    lay_out(*ULTRALYTICS, content=line)
    write("d/data.yaml", f"{described}\nnames: [crate]")
    assert boxes_of(read(format="yolo", path="d")) == {tuple(BOX)}


@pytest.mark.parametrize(
    ("line", "described", "cause"),
    [
        (f"{LINE} 0.45 0.45 0.54 0.55", "", "kpt_shape"),
        (f"{LINE} 0.45 0.45", "kpt_shape: [3, 3]", "keypoints"),
        (f"{LINE} -0.7", "", "angle"),
    ],
)
def test_a_yolo_line_that_gives_no_sure_box_is_refused(line, described, cause):
    lay_out(*ULTRALYTICS, content=line)
    write("d/data.yaml", f"{described}\nnames: [crate]")
    assert cause in refusal(read, format="yolo", path="d")


def test_yolo_takes_no_mask_for_a_photo_and_no_other_splits_picture_for_a_lost_one():
    lay_out(*ULTRALYTICS)
    write("d/classes.txt", "crate")
    for path in ("d/masks/train/0.png", "d/images/train/0_mask.png", "d/runs/curve.png"):
        photo(path, 99)
    tables = read(format="yolo", path="d")
    assert splits_of(tables) == SPLITS and "3 pictures" in tables.faults.notices[0]
    write("d/labels/val/2.txt", LINE)
    assert "val/2.txt: no picture has its name" in refusal(read, format="yolo", path="d")


def lay_out_voc(names=tuple(SPLITS), shape=BNDBOX, image="d/JPEGImages/{n}.png"):
    lay_out(
        image, "d/Annotations/{n}.xml", XML.format(shape), names, "d/ImageSets/Main/{s}.txt", "{n}"
    )


@pytest.mark.parametrize("names", [CVAT, ("default", "valid", "TEST"), ("trainval", "val", "test")])
def test_vocs_lists_are_kept_in_any_spelling(names):
    lay_out_voc(names)
    write(f"d/ImageSets/Main/train_{names[2]}.txt", "4 -1\n5  1")  # the class `train`
    if names[0] == "trainval":
        write("d/ImageSets/Main/trainval.txt", "0\n1\n2\n3")
    tables = read(format="voc", path="d")
    assert splits_of(tables) == SPLITS and not tables.faults.notices


def test_a_voc_list_of_no_split_and_a_file_in_no_list_are_named():
    lay_out_voc(("train", "val", "batch2"))
    write("d/Annotations/9.xml", "damaged, but not used")
    tables = read(format="voc", path="d")
    assert len(tables.images) == 4
    assert "batch2.txt" in tables.faults.notices[0] and "9.xml" in tables.faults.notices[1]


def test_notes_are_not_taken_for_a_list():
    lay_out("d/{s}/{n}.png", "d/{s}/{n}.xml", XML.format(BNDBOX))
    lay_out("d/{s}/{n}.png", "d/{s}/{n}.txt")
    write("d/classes.txt", "crate")
    write("d/training notes.txt", "Ten epochs were enough.")
    for form in ("voc", "yolo"):
        assert splits_of(read(format=form, path="d")) == SPLITS


def test_voc_takes_no_mask_for_a_photo():
    lay_out_voc(image="photos/{n}.png")
    for number in range(6):
        photo(f"d/SegmentationClass/{number}.png", 99)
    assert splits_of(read(format="voc", path="d", image_dir="photos")) == SPLITS
    assert "that is a mask" in refusal(read, format="voc", path="d")
    Path("photos").rename("d/some photos")
    assert splits_of(read(format="voc", path="d")) == SPLITS


@pytest.mark.parametrize(
    "shape",
    [
        "<bndbox><xmin>35</xmin><ymin>35</ymin><xmax>65</xmax><ymax>45</ymax></bndbox><attributes>"
        "<attribute><name>rotation</name><value>90.0</value></attribute></attributes>",
        "<robndbox><cx>50</cx><cy>40</cy><w>30</w><h>10</h><angle>1.5708</angle></robndbox>",
        "<polygon><x1>45</x1><y1>25</y1><x2>55</x2><y2>25</y2><x3>50</x3><y3>55</y3></polygon>",
    ],
)
def test_turned_boxes_and_outlines_in_voc(shape):
    lay_out_voc(shape=shape)
    assert boxes_of(read(format="voc", path="d")) == {(45, 25, 54, 54)}


def write_coco(path, names, shape=None):
    shape = shape or {"bbox": [40, 30, 20, 20]}
    content = {
        "images": [{"id": n, "file_name": name} for n, name in enumerate(names)],
        "annotations": [{"image_id": n, "category_id": 1} | shape for n in range(len(names))],
        "categories": [{"id": 1, "name": "crate"}],
    }
    write(path, json.dumps(content))


@pytest.mark.parametrize(
    ("image", "file", "names"),
    [
        ("d/{s}/{k}.png", "d/annotations/instances_{s}.json", ("train2017", "val2017", "test2017")),
        ("d/images/{s}/{k}.png", "d/annotations/instances_{s}.json", CVAT),
        ("d/{s}/{k}.png", "d/{s}/_annotations.coco.json", ("train", "valid", "test")),
    ],
)
def test_coco_files_find_their_own_folders(image, file, names):
    lay_out(image, None, names=names)
    paths = [file.format(s=name) for name in names]
    for path, numbers in zip(paths, SPLITS.values(), strict=True):
        write_coco(path, [f"{place}.png" for place in range(len(numbers))])
    assert splits_of(read(format="coco_boxes", path="d")) == SPLITS
    given = dict(zip(("path", "val", "test"), paths, strict=True))
    assert splits_of(read(format="coco_boxes", **given)) == SPLITS
    assert splits_of(read(format="coco_boxes", image_dir="d", **given)) == SPLITS
    assert "is not read" in read(format="coco_boxes", path=paths[0]).faults.notices[0]


@pytest.mark.parametrize(
    "stated",
    [
        "..\\..\\label-studio\\media\\upload\\2\\my {}.png",
        "/data/upload/2/0a1b2c3d-my%20{}.png",
        "/data/local-files/?d=shots%5Cmy%20{}.png",
        "https://bucket.example/shots/my%20{}.png?signature=a/b",
    ],
)
def test_a_path_of_another_machine_finds_the_one_picture_of_its_name(stated):
    lay_out("photos/{s}/my {n}.png", None)
    write_coco("result.json", [stated.format(number) for number in range(6)])
    settings = {"format": "coco_boxes", "path": "result.json", "image_dir": "photos"}
    assert splits_of(read(**settings)) == SPLITS
    photo("photos/test/my 0.png", 99)
    assert "could be its picture" in refusal(read, **settings)


def test_two_paths_never_share_a_picture_by_its_name():
    lay_out("photos/{n}.png", None)
    write_coco("boxes.json", [*(f"/a/{number}.png" for number in range(6)), "/b/0.png"])
    tables = read(format="coco_boxes", path="boxes.json", image_dir="photos", skip_bad_rows=True)
    assert len(tables.images) == 5 and len(tables.faults.skipped) == 2


@pytest.mark.parametrize(
    "shape",
    [
        {"bbox": [35, 35, 30, 10], "attributes": {"rotation": 270.0}},
        {"segmentation": [[45, 25, 55, 25, 50, 30], [50, 55, 48, 50, 52, 50]]},
        {"bbox": [45, 25, 10, 30], "keypoints": [50, 40, 2], "score": 0.8},
        {
            "bbox": [],
            "segmentation": {"size": [80, 100], "counts": [3625, 30, *[50, 30] * 9, 3625]},
        },
    ],
)
def test_every_coco_shape_gives_the_box(shape):
    lay_out("{n}.png", None)
    write_coco("boxes.json", [f"{number}.png" for number in range(6)], shape)
    assert boxes_of(read(format="coco_boxes", path="boxes.json")) == {(45, 25, 54, 54)}
    write_coco("boxes.json", ["0.png"], {"keypoints": [50, 40, 2]})
    assert "keypoints do not show" in refusal(read, format="coco_boxes", path="boxes.json")


def test_the_box_of_a_mask_is_pycocotools():
    rng = np.random.default_rng(0)
    for _ in range(200):
        mask = np.zeros((70, 90), np.uint8, order="F")
        for top, left, high, wide in rng.integers(0, 70, (rng.integers(1, 4), 4)):
            mask[max(top - 20, 0) : top + high + 1, left : left + wide + 1] = 1
        packed = coco_masks.encode(mask)
        x, y, width, height = coco_masks.toBbox(packed)
        expected = [x, y, x + width - 1, y + height - 1]
        assert around_runs(packed["counts"].decode(), 70, 90) == expected


@pytest.mark.parametrize("degrees", [17, 45, 133, -60])
def test_the_box_around_a_turned_one_is_pillows(degrees):
    drawn = Image.new("1", (200, 200))
    drawn.paste(1, (60, 90, 140, 110))
    left, top, right, bottom = drawn.rotate(degrees).getbbox()
    expected = [left, top, right - 1, bottom - 1]
    assert around_turned(60, 90, 80, 20, degrees) == pytest.approx(expected, abs=1)


def test_a_test_picture_with_a_smaller_copy_in_training_is_marked_and_counted():
    lay_out(*ULTRALYTICS)
    write("d/classes.txt", "crate")
    photo("d/images/test/1.png", 0, (50, 40))
    tables = read(format="yolo", path="d")
    assert list(tables.images["path"][tables.images["copied"]]) == ["d/images/test/1.png"]
    assert "test 2," in tables.splits.lines()[0] and "1 test picture" in tables.splits.lines()[1]
