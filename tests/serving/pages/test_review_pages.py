"""The review of pairs and the box editor in a browser, and their routes."""

import json
import os
import threading
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import requests
from PIL import Image
from playwright.sync_api import expect
from typer.testing import CliRunner

from browsers import PHONE, fits_its_window
from crossground import Auditor, BoxReview, Labeller, NamedBox, Review
from crossground.cli import app
from crossground.serving.boxes import teaching
from crossground.serving.web.box_routes import boxes_job
from crossground.serving.web.pair_routes import CASES_A_PAGE, pairs_job
from servers import running

MARKUP = "<img src=x onerror=fail()>"
SIZE = (120, 80)


@pytest.fixture(autouse=True)
def project(tmp_path, monkeypatch):
    """Nine photos, of which the last is a copy of the first."""
    monkeypatch.chdir(tmp_path)
    Path("photos").mkdir()
    for number in range(9):
        pixels = np.random.default_rng(number % 8).integers(256, size=(6, 8, 3), dtype=np.uint8)
        Image.fromarray(pixels).resize(SIZE).save(f"photos/{number}.png", compress_level=number)


def press(page, *keys):
    for key in keys:
        page.keyboard.press(key)


def predictions(count):
    """Writes a table as `classify` does, whose row `n` is the `n`th least confident."""
    for number in range(9, count):
        Image.new("RGB", SIZE, (number, 0, 0)).save(f"photos/{number}.png")
    rows = pd.DataFrame({"image": [f"photos/{number}.png" for number in range(count)]})
    rows.assign(label="cat", confidence=rows.index / 100, label_2=MARKUP).to_csv(
        "labels.csv", index=False
    )
    return pairs_job(Review("labels.csv"))


def test_labels_are_corrected_by_keyboard_with_undo_and_a_second_tab(page):
    with running(predictions(6)) as address:
        page.goto(f"{address}/")
        expect(page.locator(".present")).to_contain_text("photos/0.png")
        press(page, "k", "d", "l", "d", "u", "p")
        page.locator("#answer").press_sequentially("kid")  # these letters are commands elsewhere
        press(page, "Enter")
        expect(page.locator(".present")).to_contain_text("photos/4.png")

        other = page.context.new_page()
        other.goto(f"{address}/")
        expect(other.locator(".present")).to_contain_text("photos/4.png")
        press(other, "d")
        expect(other.locator(".present")).to_contain_text("photos/5.png")
        other.close()
        page.reload()
        expect(page.locator(".present")).to_contain_text("photos/5.png")
        press(page, "u")  # its own last decision, and not the other tab's
        expect(page.locator("#message")).to_contain_text("photos/3.png")
        press(page, "p")
        page.locator("#answer").fill("Fox")
        press(page, "Enter")
        expect(page.locator(".present")).to_contain_text("photos/5.png")
        press(page, "p")
        page.locator("#answer").fill("fo")  # it is completed
        press(page, "Enter")
        expect(page.locator("#message")).to_contain_text("Every case is decided")
        press(page, "w")
        expect(page.locator("#message")).to_contain_text("2 dropped, 3 relabelled")
    corrected = pd.read_csv("labels.corrected.csv")
    assert dict(zip(corrected["image"], corrected["label"], strict=True)) == {
        "photos/0.png": "cat",
        "photos/2.png": MARKUP,
        "photos/3.png": "Fox",
        "photos/5.png": "Fox",
    }


def test_a_copy_is_chosen_and_a_text_edited_on_a_phone(model, page):
    table = pd.DataFrame({"image": [f"photos/{number}.png" for number in [*range(9), 3, 4]]})
    table["text"] = [f"{MARKUP} {number}" for number in [*range(9), 3, 4]]
    table.to_csv("t.csv", index=False)
    Auditor(model, "cpu").audit("t.csv", out="audit")
    review = Review("audit")
    titles = {section.kind: section.title for section in review.sections()}
    with running(pairs_job(review)) as address:
        page.set_viewport_size(PHONE)
        page.goto(f"{address}/")
        page.get_by_role("button", name=titles["copies"]).click()
        expect(page.locator(".present .text")).to_have_text([f"{MARKUP} 0", f"{MARKUP} 8"])
        assert fits_its_window(page) and "120 \u00d7 80" in page.inner_text(".present")
        press(page, "Enter")
        expect(page.locator("dialog.enlarged img")).to_have_js_property("naturalWidth", SIZE[0])
        press(page, "Escape", "2")
        expect(page.locator("#sections")).to_contain_text(f"{titles['copies']} 1/1")

        page.get_by_role("button", name=titles["repeat"]).click()
        expect(page.locator(".present .text")).to_have_text(f"{MARKUP} 3")
        page.locator(".present").get_by_text("Edit the text").click()
        page.locator("#answer").fill("=1+1")
        press(page, "Enter")
        expect(page.locator("#cases ins")).to_have_text("=1+1")
        expect(page.locator(".present .text")).to_have_text(f"{MARKUP} 4")
        press(page, "d")
        expect(page.locator("#sections")).to_contain_text(f"{titles['repeat']} 2/2")
        page.click("#write")
        expect(page.locator("#message")).to_contain_text("2 dropped")
    assert list(pd.read_csv("audit/corrected.csv")["text"]) == [*table["text"][1:9], "'=1+1"]


def test_the_next_open_case_is_found_on_any_page():
    count = CASES_A_PAGE + 5
    with running(predictions(count)) as address:

        def place(**asked):
            found = requests.get(f"{address}/v1/pairs", asked).json()
            shown = found["cases"][found["place"] - found["start"]]["rows"][0]["id"]
            assert shown == f"photos/{found['place']}.png"
            return found["place"]

        keys = [case.rows[0].key for case in Review("labels.csv").cases()]
        decided = {"action": "keep", "keys": [*keys[:2], *keys[3:-2], keys[-1]]}
        assert requests.post(f"{address}/v1/pairs/decide", json=decided).ok
        (kind,) = (section.kind for section in Review("labels.csv").sections())
        assert place() == place(kind=kind, after=count - 2) == 2
        assert place(kind=kind, after=2) == count - 2
        assert place(kind=kind, place=count - 1) == count - 1


@pytest.fixture
def boxes(detector, monkeypatch):
    """A review whose first photo has two proposals. Most files' names are not UTF-8."""
    monkeypatch.setattr(teaching, "STEPS_A_PHOTO", 1)
    monkeypatch.setattr(teaching, "FEWEST_STEPS", 4)
    Path("photos/8.png").unlink()
    for path in Path("photos").glob("[0-6].png"):  # VOC can list only the last
        path.rename(path.with_stem(os.fsdecode(b"caf\xe9") + path.stem))
    Labeller(detector).label("photos", "boxes.json", ["dog", MARKUP], threshold=1)
    review = BoxReview("boxes.json")
    proposed = [NamedBox("dog", (10, 10, 69, 69), 0.9), NamedBox("dog", (20, 20, 39, 39), 0.6)]
    review.correct(review.photos()[0].name, proposed)
    return review


def saved_boxes(page, review, name):
    """Waits until the page has nothing left to save."""
    page.evaluate(
        "import('./common.js').then(({ inTurn }) => inTurn(() => {}).then(() => inTurn(() => {})))"
    )
    return [tuple(box) for box in review.photo(name).boxes]


def drag(page, start, end=None):
    """Presses and releases the pointer, at points in the photo's pixels."""
    frame = page.locator("#canvas .box-frame").bounding_box()
    scale = frame["width"] / SIZE[0]
    page.mouse.move(frame["x"] + scale * start[0], frame["y"] + scale * start[1])
    page.mouse.down()
    if end:
        page.mouse.move(frame["x"] + scale * end[0], frame["y"] + scale * end[1], steps=2)
    page.mouse.up()


def test_boxes_are_drawn_moved_resized_and_renamed_with_a_pointer(boxes, page):
    name = boxes.photos()[0].name
    large, small = map(tuple, boxes.photo(name).boxes)
    with running(boxes_job(boxes)) as address:
        page.goto(f"{address}/")
        expect(page.locator(".box")).to_have_count(2)
        expect(page.locator(".box-frame img")).to_have_js_property("naturalWidth", SIZE[0])
        drag(page, (60, 62), (45, 50))  # inside a box that is not chosen, and backwards
        drawn = ("dog", (45, 50, 59, 61), None)
        assert saved_boxes(page, boxes, name) == [large, small, drawn]
        drag(page, (30, 30))  # the smaller of the two boxes there
        drag(page, (30, 30), (35, 2))  # it stops at the photo's edge
        assert saved_boxes(page, boxes, name) == [large, ("dog", (25, 0, 44, 19), None), drawn]
        drag(page, (45.5, 20.5), (55.5, 25.5))  # the lower right handle
        page.locator("#names").get_by_text(MARKUP).click()
        assert saved_boxes(page, boxes, name) == [large, (MARKUP, (25, 0, 54, 24), None), drawn]

        boxes.correct(name, [large])  # as another tab would
        page.click("#delete")
        expect(page.locator("#error")).to_contain_text("corrected elsewhere")
        expect(page.locator(".box")).to_have_count(1)
        assert saved_boxes(page, boxes, name) == [large]


def test_photos_are_finished_by_keyboard_and_training_keeps_them(boxes, page):
    first, second, *_ = (photo.name for photo in boxes.photos())
    weak = NamedBox(MARKUP, (90, 10, 99, 19), 0.1)
    boxes.correct(first, [*boxes.photo(first).boxes, weak])
    with running(boxes_job(boxes)) as address:
        page.set_viewport_size(PHONE)
        page.goto(f"{address}/")
        expect(page.locator(".box")).to_have_count(3)
        expect(page.locator("#train")).to_be_disabled()
        assert fits_its_window(page)
        press(page, ".", "x")
        assert saved_boxes(page, boxes, first) == [weak]  # it has another name
        press(page, "u", ",", "Delete", "Escape", ".", "a")
        assert [score for *_, score in saved_boxes(page, boxes, first)] == [None, 0.6]
        press(page, "Delete")
        assert len(saved_boxes(page, boxes, first)) == 1
        press(page, "u", ",", "ArrowRight", "ArrowRight", "Shift+ArrowUp", "r")
        page.locator("#answer").fill("Bird")
        press(page, "Enter")
        expect(page.locator("#box-list")).to_contain_text("Bird")
        press(page, "Enter", "n", "2", "Enter")
        expect(page.locator("#title")).to_contain_text("2 of 8 done")
        finished = {
            first: [("dog", (10, 10, 69, 69), None), ("Bird", (22, 20, 41, 38), None)],
            second: [(MARKUP, (52, 32, 67, 47), None)],
        }
        assert {name: saved_boxes(page, boxes, name) for name in finished} == finished

        page.click("#train")
        expect(page.locator("#message")).to_contain_text("Finished: 2.", timeout=120_000)
        assert {name: saved_boxes(page, boxes, name) for name in finished} == finished
        page.select_option("#format", "voc")
        page.click("#export")
        expect(page.locator("#message")).to_contain_text("boxes-voc")
        page.click("#finished")
        expect(page.locator("#photos li")).to_have_count(2)
    assert len(json.loads(Path("boxes.json").read_text())["annotations"]) == 3


def test_each_output_of_label_keeps_a_page_that_names_its_threshold(detector, page):
    labeller = Labeller(detector)
    first = labeller.label("photos", "boxes.json", "dog", threshold=0.95)
    second = labeller.label("photos", "boxes", "dog", "yolo", threshold=1)
    for labelling, threshold in ((first, "0.95"), (second, "1")):
        page.goto(labelling.page.absolute().as_uri())
        expect(page.locator(".note")).to_contain_text(f"with a threshold of {threshold}. ")


def test_no_other_site_may_write_and_the_boxes_are_written_at_the_end(boxes):
    photo, jobs = boxes.photos()[0], [boxes_job(boxes), predictions(2)]
    key = Review("labels.csv").cases()[0].rows[0].key
    drawn = [{"name": "dog", "box": [1, 2, 3, 4]}]
    writing = {
        "pairs/decide": {"action": "drop", "keys": [key]},
        "boxes/correct": {"name": photo.name, "boxes": drawn, "version": photo.version},
        **{
            route: {}
            for route in "pairs/undo pairs/write boxes/undo boxes/train boxes/write".split()
        },
    }

    def files():
        return {path: path.read_bytes() for path in Path().rglob("*") if path.is_file()}

    before = files()
    with running(*jobs) as address:
        paths = requests.get(f"{address}/v1/openapi.json").json()["paths"]
        posted = {path.removeprefix("/v1/") for path, methods in paths.items() if "post" in methods}
        assert posted == {*writing, "boxes/photo"}
        for route, body in writing.items():
            for header in (
                {"Origin": "http://127.0.0.1:1"},
                {"Sec-Fetch-Site": "cross-site"},
                {"Content-Type": "text/plain"},  # a form may send this without asking first
            ):
                answer = requests.post(f"{address}/v1/{route}", json=body, headers=header)
                assert answer.status_code in (403, 415), (route, header)
        assert requests.get(f"{address}/v1/boxes/picture?id=../boxes.html").status_code == 422
        assert files() == before
        assert requests.post(f"{address}/v1/boxes/correct", json=writing["boxes/correct"]).ok
    (stop := threading.Event()).set()
    assert jobs[0].holds_results()
    jobs[0].work(stop)
    (written,) = json.loads(Path("boxes.json").read_text())["annotations"]
    assert written["bbox"] == [1, 2, 3, 3]


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        (["typo"], "no such file or folder"),
        (["boxes.json"], "has no review"),
        (["photos"], "name the folder that an audit wrote"),
        (["audit", "--host", "127.0.0.1", "--folder", "photos"], "takes no --folder, --host"),
    ],
)
def test_a_review_that_cannot_be_opened_is_refused(options, cause):
    refused = CliRunner().invoke(app, ["serve", "--review", *options])
    assert refused.exit_code == 1 and cause in refused.stderr
