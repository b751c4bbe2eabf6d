"""What `label` writes: a whole data set, whose boxes are no truth until they are corrected."""

import json
from pathlib import Path
from xml.etree import ElementTree

import numpy as np
import pandas as pd
import pytest
import yaml
from PIL import Image

from crossground.localization.detection import training
from crossground.localization.detection.summary import with_picture_counts
from crossground.reporting.verdicts.detection import detection_verdict
from crossground.serving.boxes.box_files import WRITERS
from crossground.serving.boxes.found import Instance, Labelled
from crossground.serving.boxes.label_names import class_name, listable_photos
from helpers import read_dataset, refusal

READERS = {"coco": "coco_boxes", "yolo": "yolo", "voc": "voc"}


@pytest.fixture(autouse=True)
def in_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def label(form, names=tuple(f"{n}.png" for n in range(15)), classes=("dog",)):
    photos = []
    for number, name in enumerate(names):
        (path := Path("photos", name)).parent.mkdir(parents=True, exist_ok=True)
        pixels = np.random.default_rng(number).integers(256, size=(8, 10, 3), dtype=np.uint8)
        Image.fromarray(pixels).resize((100, 80)).save(path)
        photos.append(Labelled(name, path, (100, 80), [[Instance((10, 20, 39, 59), 0.7)]]))
    WRITERS[form](Path("out"), photos, classes, "a model")


def read(form, **more):
    settings = {"format": READERS[form], "path": "out", "image_dir": "photos"} | more
    return read_dataset(["out"] if form == "coco" else ["out", "photos"], settings)


def move_box(form, number):
    """As an editor would that keeps all else in the file."""
    if form == "coco":
        content = json.loads(Path("out").read_text())
        content["annotations"][number]["bbox"][2] += 5
        Path("out").write_text(json.dumps(content))
    elif form == "yolo":
        next(Path("out/labels").rglob(f"{number}.txt")).write_text("0 0.3 0.5 0.3 0.5")
    else:
        path = Path(f"out/Annotations/{number}.xml")
        path.write_text(path.read_text().replace("<xmax>40<", "<xmax>45<"))


@pytest.mark.parametrize("form", WRITERS)
def test_only_corrected_photos_are_held_out(form):
    label(form)
    tables = read(form)
    assert list(tables.images["split"]) == ["train"] * 15 and tables.images["unchecked"].all()
    assert "no test score" in tables.faults.notices[0]
    assert set(read(form, checked=True).images["split"]) == {"train", "val", "test"}
    for number in range(6):
        move_box(form, number)
    images = read(form).images
    numbers = images["path"].map(lambda path: int(Path(path).stem))
    assert list(images["unchecked"]) == list(numbers >= 6) and len(images) == 15
    assert set(images["split"][numbers < 6]) == {"train", "val", "test"}
    assert set(images["split"][numbers >= 6]) == {"train"}


def test_a_labelling_tools_export_is_checked_and_an_unchecked_test_file_is_not_trained_on():
    label("coco")
    content = json.loads(Path("out").read_text())
    for name, part in (("corrected.json", slice(10)), ("rest.json", slice(10, None))):
        kept = {key: content[key][part] for key in ("images", "annotations")}
        if name == "corrected.json":
            kept["annotations"] = [
                {key: value for key, value in box.items() if key != "score"}
                for box in kept["annotations"]
            ]
        Path(name).write_text(json.dumps(kept | {"categories": content["categories"]}))
    settings = {"format": "coco_boxes", "path": "corrected.json", "test": "rest.json"}
    tables = read_dataset(["corrected.json", "rest.json"], settings | {"image_dir": "photos"})
    assert set(tables.images["image_id"]) == {f"{number}.png" for number in range(10)}
    assert not tables.images["unchecked"].any()
    assert "Left 5 of them out of the test split" in tables.faults.notices[0]


def test_the_verdict_on_unchecked_boxes_has_no_score_and_says_what_to_do():
    metrics = with_picture_counts(pd.DataFrame(), unchecked=15, copied=0, trained=False)
    said = detection_verdict(metrics.assign(dataset="d", features="f", generated_data=False), {})
    assert "no test score" in said and "15 pictures" in said and "AP50" not in said
    assert "Correct about 40 photos" in said


def test_validation_chooses_whether_unchecked_boxes_are_trained_on(monkeypatch):
    def pictures(*ids):
        rows = pd.DataFrame({"image_id": ids, "split": "s", "width": 9, "height": 9})
        return training.SplitRegions(rows, None, "s")

    def chosen(scores, validation):
        def train_head(zero_shot, trained_on, *_):
            return trained_on.ids, [{"ap50": 0.1}, {"ap50": scores[len(trained_on.ids) - 1]}]

        monkeypatch.setattr(training, "train_head", train_head)
        sets, truth = [pictures("a"), pictures("a", "b")], pd.DataFrame({"image_id": list("abv")})
        return training.choose_head("zero-shot", sets, validation, truth, None, 0)[0]

    assert chosen([0.5, 0.4], pictures("v")) == chosen([0.5, 0.5], pictures("v")) == ["a"]
    assert chosen([0.4, 0.5], pictures("v")) == ["a", "b"]
    assert chosen([0.4, 0.5], pictures()) == "zero-shot"


def test_yolos_lists_lead_to_each_picture_and_its_boxes_by_ultralytics_rule():
    names = ["0.png", "day one/0.png", "images/1.jpg", "2.gif", "test/3.png", "4.png"]
    label("yolo", names)
    described = yaml.safe_load(Path("out/data.yaml").read_text())
    assert described.pop("names") == ["dog"] and list(described) == ["train", "val", "test"]
    lists = {key: Path("out", name).read_text().splitlines() for key, name in described.items()}
    assert [len(lines) for lines in lists.values()] == [4, 1, 1] and "3.png" in lists["test"][0]
    for line in (line for lines in lists.values() for line in lines):
        assert Image.open(Path("out", line)).format in ("PNG", "JPEG")
        text = Path("out", "/labels/".join(line.rsplit("/images/", 1))).with_suffix(".txt")
        assert text.read_text() == "0 0.250000 0.500000 0.300000 0.500000\n"
    assert sum(path.is_file() for path in Path("photos").rglob("*")) == len(names)
    for more in ({}, {"image_dir": "photos"}):
        tables = read_dataset(["out", *more.values()], {"format": "yolo", "path": "out"} | more)
        assert len(tables.phrases) == 5  # the unchecked test picture is left out


def test_names_keep_their_characters():
    photo, kind = "9.41.00\u202fAM\u3000.png", "\u0628\u200c\u0647: a\u3000b"
    assert class_name(f" {kind}\n") == kind
    label("voc", [photo], [kind])
    listed = Path("out/ImageSets/Main/default.txt").read_text().removesuffix("\n")
    root = ElementTree.parse(f"out/Annotations/{listed}.xml")
    assert (root.findtext("filename"), root.findtext("object/name")) == (photo, kind)
    assert list(read("voc").phrases["text"]) == [kind]


def test_a_photo_that_no_list_can_hold_is_skipped_by_name():
    skipped = {}
    assert list(listable_photos(Path(), {"a\nb.png": 0, "a b.png": 1}, skipped)) == ["a b.png"]
    assert list(skipped) == ["a\nb.png"]
    twins = {"a.png": 0, "images/a.jpg": 1}
    assert "two photos are named a" in refusal(listable_photos, Path(), twins, {})
