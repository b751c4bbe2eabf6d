"""The loop of correcting `label`'s boxes and training on them."""

import json
import shutil
from pathlib import Path

import numpy as np
import pytest
from PIL import Image
from typer.testing import CliRunner

from crossground import BoxReview, Instance, Labeller, NamedBox
from crossground.cli import app
from crossground.data.annotations.named_boxes import CORNERS, true_boxes
from crossground.data.boxes import iou
from crossground.encoders.stored import Picture
from crossground.serving.boxes import teaching
from crossground.serving.boxes.review_order import review_order
from crossground.serving.boxes.tiles import tiled_instances, view_boxes
from crossground.store.decisions import ConflictError
from helpers import read_dataset, refusal

DRAWN = [NamedBox("dog", (10, 20, 49, 59)), NamedBox("<i>球</i>", (60, 5, 99, 30))]


def run(*arguments):
    return CliRunner().invoke(app, ["label", *map(str, arguments)])


@pytest.fixture
def review(detector, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(teaching, "STEPS_A_PHOTO", 1)
    monkeypatch.setattr(teaching, "FEWEST_STEPS", 4)
    Path("photos").mkdir()
    rng = np.random.default_rng(0)
    for number in range(8):
        small = Image.fromarray(rng.integers(256, size=(4, 4, 3), dtype=np.uint8))
        small.resize((120, 80)).save(f"photos/{number}.png")
    Labeller(detector).label("photos", "boxes.json", "dog")
    return BoxReview("boxes.json")


def test_a_correction_outlasts_the_process_a_new_label_and_a_rename(review, detector):
    proposed = review.photo("0.png")
    assert proposed.boxes and not proposed.corrected
    review.correct("0.png", DRAWN, done=True)
    review.correct("1.png", [kept := review.photo("1.png").boxes[0]])
    Path("photos/0.png").rename("photos/first.png")
    done = run("photos", "dog", "--out", "boxes.json", "--model", detector, "--threshold", 1)
    assert done.stdout.endswith("To correct them: crossground serve --review boxes.json\n")
    again = BoxReview("boxes.json")
    *others, last = again.photos()
    assert (last.name, last.boxes, last.done) == ("first.png", DRAWN, True)
    assert {photo.name: photo.boxes for photo in others if photo.boxes} == {"1.png": [kept]}
    assert again.names == review.names == ["dog", "<i>球</i>"]
    assert len(json.loads(Path("boxes.json").read_text())["annotations"]) == 3


def test_a_second_tab_cannot_overwrite_what_it_has_not_seen_and_undo_goes_back(review):
    other, proposed = BoxReview("boxes.json"), review.photo("0.png")
    first = review.correct("0.png", DRAWN, version=proposed.version)
    with pytest.raises(ConflictError):
        other.correct("0.png", [], version=proposed.version)
    assert other.correct("0.png", [], done=True, version=first.version).done
    assert [review.undo(), other.undo(), review.undo()] == [first, proposed, None]


def test_a_finished_photo_opens_again_for_a_new_name_or_a_changed_file(review):
    for name in ("0.png", "1.png"):
        review.correct(name, DRAWN[:1], done=True)
    Image.new("RGB", (120, 80)).save("photos/1.png")
    assert review.propose().finished == 1
    assert (review.photo("1.png").boxes, review.photo("1.png").done) == (DRAWN[:1], False)
    review.propose(["dog", "cat"], threshold=0)
    kept, *added = review.photo("0.png").boxes
    assert kept == DRAWN[0] and {box.name for box in added} == {"cat"}
    assert not review.photo("0.png").done


@pytest.mark.parametrize(
    ("box", "cause"),
    [
        (NamedBox(" ", (0, 0, 9, 9)), "needs a name"),
        (NamedBox("dog", (9, 0, 5, 9)), "inverted"),
        (NamedBox("dog", (120, 0, 130, 9)), "outside the photo"),
        (NamedBox("dog", (0, 0, float("nan"), 9)), "four numbers"),
    ],
)
def test_a_bad_box_is_refused_and_nothing_changes(review, box, cause):
    assert cause in refusal(review.correct, "0.png", [DRAWN[0], box])
    assert not review.photo("0.png").corrected


def test_every_format_gives_run_the_finished_photos_as_the_checked_ones(review):
    for number in range(4):
        review.correct(f"{number}.png", DRAWN if number else [], done=True)
    review.correct("4.png", [NamedBox("DOG", (-5, 0, 200.4, 9))])
    review.export()
    assert run("boxes.json", "--out", "yolo", "--format", "yolo").exit_code == 0
    assert review.export(format="voc") == Path("boxes-voc")
    for form, path in (("coco_boxes", "boxes.json"), ("yolo", "yolo"), ("voc", "boxes-voc")):
        roots = [path] if form == "coco_boxes" else [path, "photos"]
        tables = read_dataset(roots, {"format": form, "path": path, "image_dir": "photos"})
        images = tables.images.assign(stem=tables.images["path"].str[-5].astype(int))
        assert sorted(images["stem"][~images["unchecked"]]) == [0, 1, 2, 3]
        assert set(images["split"][images["stem"] < 4]) == {"train", "val", "test"}
        boxes = true_boxes(tables.phrases).merge(images[["image_id", "stem"]]).query("stem < 5")
        rows = {
            (stem, name, tuple(box))
            for stem, name, *box in boxes[["stem", "name", *CORNERS]].values
        }
        drawn = {(stem, name, box) for stem in (1, 2, 3) for name, box, _ in DRAWN}
        assert rows == drawn | {(4, "dog", (0, 0, 119, 9))}


@pytest.mark.parametrize(
    ("form", "written"),
    [("coco", "boxes.json"), ("coco", "boxes.html"), ("yolo", "boxes-yolo/data.yaml")],
)
def test_a_model_gets_no_credit_for_a_set_that_a_person_has_finished(review, form, written):
    def credits_the_model():
        review.export(format=form)
        return "Model-labelled" in Path(written).read_text()

    *others, last = sorted(path.name for path in Path("photos").glob("*.png"))
    for name in others:
        review.correct(name, DRAWN, done=True)
    assert credits_the_model()
    review.correct(last, DRAWN, done=True)
    assert not credits_the_model()


def test_one_command_learns_what_the_finished_photos_show(review, detector, monkeypatch):
    """The thing is always in one place, where the untrained detector does not find it."""
    box = np.array(Labeller(detector).find("photos/7.png", "dog", 0)["dog"][-1].box)
    monkeypatch.setattr(teaching, "FEWEST_STEPS", 120)

    def found(name):
        boxes = review.photo(name).boxes
        return iou(np.array(boxes[0].box), box) > 0.5

    assert review.propose(threshold=0.2).threshold == 0.2 and not found("7.png")
    for number in range(6):
        review.correct(f"{number}.png", [NamedBox("dog", tuple(box.tolist()))], done=True)
    corrected = review.correct("6.png", DRAWN[:1])
    assert "Trained on 6 finished photos" in run("boxes.json").stdout
    assert review.threshold == 0.5 and review.photo("6.png") == corrected
    monkeypatch.setattr(teaching, "train_head", None)  # the same photos train nothing again
    assert "Trained on 6" in review.propose(threshold=0).training and found("7.png")
    assert review.propose().threshold == 0


def test_a_model_that_is_right_already_stays(review):
    review.propose(threshold=0)
    before = review.photo("7.png")
    for photo in map(review.photo, ("0.png", "1.png", "2.png")):
        review.correct(photo.name, photo.boxes[:1], done=True)
    assert "no clear gain" in review.propose().training and review.photo("7.png") == before


def test_a_review_moves_with_its_project_and_each_output_keeps_its_page(review, detector, tmp_path):
    page = Path("boxes.html").read_bytes()
    done = run("photos", "dog", "--out", "boxes", "--format", "yolo", "--model", detector)
    assert Path("boxes.html").read_bytes() == page and "boxes.page.html" in done.stdout
    assert "has a review of its own" in refusal(review.export, "boxes", "yolo")
    review.correct("0.png", DRAWN)
    for name in ("photos", "boxes.json.review"):
        shutil.move(name, Path("moved", name))
    photo = BoxReview("moved/boxes.json").photo("0.png")
    assert (photo.path, photo.boxes) == (tmp_path / "moved/photos/0.png", DRAWN)


def test_the_order_prefers_doubt_and_rare_names_and_puts_off_the_like_of_a_finished_photo():
    doubt = np.array([[9, 0], [9, 0], [1, 0], [9, 1], [20, 0], [20, 0]])
    looks, finished = np.eye(6)[[0, 1, 2, 3, 4, 4]], np.arange(6) == 5
    assert review_order(doubt, None, finished).tolist() == [3, 4, 0, 1, 2, 5]
    assert review_order(doubt, looks, finished).tolist() == [3, 0, 1, 2, 4, 5]


class SquareFinder:
    """Finds the white pixels of a picture, if they are at least a fiftieth as wide as it."""

    def instances(self, pictures, names, least):
        for picture in pictures:
            box = Image.open(picture.path).getbbox()
            is_seen = box and 50 * (box[2] - box[0]) >= picture.size[0]
            yield [[Instance((*box[:2], box[2] - 1, box[3] - 1), 0.9)] if is_seen else []]


@pytest.mark.parametrize("side", [8, 40, 300])
def test_tiles_find_a_thing_once_and_whole_wherever_it_lies(tmp_path, side):
    for left, top in [
        (0, 0),
        (600 - side, 400 - side),
        *np.random.default_rng(0).integers(100, size=(4, 2)) * [3, 1],
    ]:
        image = Image.new("RGB", (600, 400))
        image.paste("white", (left, top, left + side, top + side))
        image.save(path := tmp_path / "photo.bmp")
        whole, tiled = (
            next(
                tiled_instances(SquareFinder(), [Picture(str(path), image.size)], ["it"], 0, tiles)
            )[0]
            for tiles in (1, 3)
        )
        assert [box for box, _ in tiled] == [(left, top, left + side - 1, top + side - 1)]
        assert bool(whole) == (side > 8)


def test_tiles_are_remembered_and_trained_on(review):
    assert len(view_boxes((120, 80), 2)) == 5
    before = review.photo("7.png").boxes
    review.propose(tiles=2)
    assert len(review.photo("7.png").boxes) > len(before)
    views = teaching.StoredViews(
        Labeller(review._read()[0].source)._model, [review.correct("0.png", DRAWN[:1])], 2
    )
    # The tiles are 67 x 44, and start at 0 or 53, and at 0 or 36.
    assert views.truth[[*CORNERS, "ignored"]].values.tolist() == [
        [10, 20, 49, 59, ""],
        [10, 20, 49, 43, "difficult"],
        [10, 0, 49, 23, "difficult"],
    ]
    review.propose()
    assert len(review.photo("7.png").boxes) > len(before)
