"""`crossground label` and `ground`, with a small detector that has seeded weights."""

import json
import shutil
from pathlib import Path

import numpy as np
import pytest
from globox import AnnotationSet
from PIL import Image
from playwright.sync_api import expect
from pycocotools.coco import COCO
from typer.testing import CliRunner

from crossground import FeatureStore, Grounder
from crossground.cli import app
from crossground.data.annotations.named_boxes import CORNERS, true_boxes
from crossground.encoders.detectors.base import SecondOpinionOn
from crossground.encoders.detectors.owlvit import OwlVit
from crossground.encoders.regions.owlvit import OwlVitRegions
from crossground.encoders.second_opinion import SecondOpinion
from crossground.errors import show_notice
from crossground.localization.solvers import exact
from crossground.localization.solvers.problem import Matching
from crossground.reporting.figures.drawing import with_boxes
from crossground.serving.boxes.box_model import open_second_opinion
from crossground.serving.boxes.region_model import RegionModel
from helpers import read_dataset, refusal

NAMES = ["dog", "red <b>ball</b> & 球"]


@pytest.fixture
def pictures(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "photos/day one").mkdir(parents=True)
    rng = np.random.default_rng(0)
    for number in range(10):
        small = Image.fromarray(rng.integers(256, size=(4, 4, 3), dtype=np.uint8))
        small.resize((120, 80 + number)).save(
            f"photos/{'day one/' if number < 2 else ''}{number}.png"
        )
    return tmp_path / "photos"


@pytest.fixture
def label(detector, pictures):
    def labelled(out, *options, names=NAMES, model=detector):
        arguments = ["label", "photos", *names, "--out", out, "--model", model, *options]
        return CliRunner().invoke(app, list(map(str, arguments)))

    return labelled


def boxes_in(path):
    """As pycocotools reads them: the picture's stem, the name and the outer edges."""
    coco = COCO(path)
    return sorted(
        (
            coco.imgs[entry["image_id"]]["file_name"][-5],
            coco.cats[entry["category_id"]]["name"],
            *box,
        )
        for entry in coco.anns.values()
        for x, y, width, height in [entry["bbox"]]
        for box in [(x, y, x + width, y + height)]
    )


def test_outside_readers_and_our_own_read_the_same_boxes_in_every_format(label, pictures):
    for name, out in (("coco", "boxes.json"), ("voc", "voc"), ("yolo", "yolo")):
        assert label(out, "--format", name).exit_code == 0
    expected = boxes_in("boxes.json")
    assert {row[1] for row in expected} == set(NAMES) and len(expected) > 20
    names = dict(enumerate((pictures.parent / "yolo/classes.txt").read_text().splitlines()))
    found = {"voc": [], "yolo": []}
    for below in (".", "day one"):
        for photo in AnnotationSet.from_pascal_voc(f"voc/Annotations/{below}"):
            edges = ((b.label, b.xmin - 1, b.ymin - 1, b.xmax, b.ymax) for b in photo.boxes)
            found["voc"] += [(photo.image_id[0], *row) for row in edges]  # VOC counts from 1
    for folder in {path.parent for path in Path("yolo/labels").rglob("*.txt")}:
        images = {"image_folder": Path("yolo/images", *folder.parts[2:]), "image_extension": ".png"}
        for photo in AnnotationSet.from_yolo_v5(folder, **images):
            edges = ((names[int(b.label)], *map(round, b.ltrb)) for b in photo.boxes)
            found["yolo"] += [(photo.image_id[0], *row) for row in edges]
    assert sorted(found["voc"]) == sorted(found["yolo"]) == expected

    for form, path in (("coco_boxes", "boxes.json"), ("voc", "voc"), ("yolo", "yolo")):
        roots = [path] if form == "coco_boxes" else [path, pictures]
        tables = read_dataset(roots, {"format": form, "path": path, "image_dir": str(pictures)})
        ours = true_boxes(tables.phrases).merge(tables.images[["image_id", "path"]])
        edges = (ours[CORNERS] + [0, 0, 1, 1]).to_numpy().tolist()
        rows = zip(ours["path"].str[-5], ours["name"], edges, strict=True)
        assert sorted((stem, name, *box) for stem, name, box in rows) == expected
        assert tables.images["split"].value_counts().to_dict() == {"train": 10}


def test_every_photo_has_an_entry_and_new_names_encode_none_again(label, pictures, monkeypatch):
    (pictures / "cut.jpg").write_bytes(b"\xff\xd8\xff")
    done = label("boxes.json", "--threshold", 1)
    written = json.loads((pictures.parent / "boxes.json").read_text())
    assert (len(written["images"]), written["annotations"]) == (10, [])
    assert "cut.jpg" in done.stderr and "10 got no box" in done.stdout
    assert "draw the boxes of about five photos" in done.stdout
    monkeypatch.setattr(OwlVitRegions, "encode", None)
    assert label("boxes.json", names=["a ball"]).exit_code == 0
    scores = [entry["score"] for entry in COCO("boxes.json").anns.values()]
    assert scores and min(scores) >= 0.5


def test_corrected_boxes_and_other_files_are_never_replaced(label, pictures):
    assert label("boxes.json").exit_code == 0
    out = pictures.parent / "boxes.json"
    out.write_text(corrected := out.read_text().replace('"dog"', '"cat"'))
    assert "has changed since" in label("boxes.json").stderr and out.read_text() == corrected
    assert "did not write" in label("photos", "--format", "voc").stderr
    assert "put it outside" in label("photos/yolo", "--format", "yolo").stderr
    shutil.copy(pictures / "3.png", pictures / "3.jpg")
    assert "two photos are named 3" in label("voc", "--format", "voc").stderr


def test_the_page_shows_every_box_and_names_as_text(label, pictures, page):
    label("boxes.json")
    page.goto((pictures.parent / "boxes.html").as_uri())
    expect(page.locator(".box")).to_have_count(len(boxes_in("boxes.json")))
    assert NAMES[1] in page.inner_text("body") and not page.locator("b", has_text="ball").count()


def with_logits(monkeypatch, logits):
    """The detector's scores for three boxes, in place of the small network's."""
    boxes = np.array([[0, 0, 19, 19], [40, 0, 59, 19], [80, 0, 99, 19], [0, 0, 119, 79]])

    monkeypatch.setattr(RegionModel, "regions_of", lambda *_: (boxes, np.eye(4, dtype="f4")))
    queries = {"a dog": [-20, -1, -1.2, -20]}  # any other name's logits are 0
    monkeypatch.setattr(
        OwlVit,
        "queries",
        lambda _, names, width: np.array([queries.get(n, [0] * 4) for n in names]),
    )
    return [tuple(box) for box in boxes.tolist()], lambda *_: np.array(logits, "f4")


def test_an_absent_phrase_takes_no_region_and_a_plural_gets_each(detector, pictures, monkeypatch):
    slope, cut = OwlVit.presence
    # Without a choice of no region, the giraffe would take the man's box, and he the next.
    logits = [[cut + 5, cut + 4.5, -20, -20], [cut - 1, -20, -20, -20], [-20, -20, -20, cut + 4]]
    boxes, encode = with_logits(monkeypatch, logits)
    model = Grounder(detector)
    monkeypatch.setattr(model._model.phrases.encoder, "encode", encode)
    man, giraffe, dogs = model.ground(pictures / "2.png", "A man and a giraffe with two dogs")
    assert (man.present, man.box, man.instances) == (True, boxes[0], [boxes[0]])
    assert (giraffe.present, giraffe.instances, len(giraffe.box)) == (False, [], 4)
    assert giraffe.confidence == pytest.approx(1 / (1 + np.exp(slope)), 1e-2)
    assert (dogs.instances, dogs.box) == (boxes[1:3], (40, 0, 99, 19))


def test_a_second_opinion_decides_between_found_unsure_and_absent(
    detector, model, pictures, monkeypatch, capsys
):
    def verdicts(dual):
        fitted = SecondOpinionOn(str(detector), str(dual), slope=1, cut=0, weight=10)
        monkeypatch.setattr(OwlVit, "second_opinion", fitted)
        grounder = Grounder(detector)
        monkeypatch.setattr(grounder._model.phrases.encoder, "encode", encode)
        return [f.verdict for f in grounder.ground(pictures / "2.png", "[man] [cow] [horse]")]

    _, encode = with_logits(monkeypatch, np.eye(4)[:3])  # the detector's evidence is 1 for each
    monkeypatch.setattr(SecondOpinion, "best_windows", lambda *_: np.array([0.1, -0.08, -0.2]))
    assert verdicts(model) == ["found", "unsure", "absent"]
    assert verdicts("no such model") == ["found"] * 3
    assert "the detector alone judges" in capsys.readouterr().err


def test_a_box_is_pooled_from_the_tokens_that_it_covers(model, tmp_path):
    second = open_second_opinion(str(model), "cpu", tmp_path)
    (rows, columns), width = second.head.grid, len(second.head.keys)
    tokens = np.random.default_rng(0).normal(size=(rows, columns, width))
    edges = np.array([[0, 0, 1 / columns, 1], [0, 1 - 1 / rows, 1, 1]])
    expected = [second.head.pool(tokens[:, 0]), second.head.pool(tokens[-1])]
    assert np.allclose(second.box_vectors(tokens.reshape(-1, width), edges), expected, atol=1e-4)


def test_a_picture_that_is_not_kept_gets_the_same_answer(detector, model, pictures, monkeypatch):
    monkeypatch.setattr(
        OwlVit, "second_opinion", SecondOpinionOn(str(detector), str(model), 1, 0, 9)
    )
    grounder = Grounder(detector, "cpu", "store")
    answer = grounder.ground(pictures / "2.png", "A dog", keep=False)
    held = {kept.holds for kept in FeatureStore("store").contents()}
    assert held - {"hashes of files"} == {"phrases", "texts"}  # those are the models' files
    assert grounder.ground(pictures / "2.png", "A dog") == answer
    assert {"regions", "tokens"} <= {kept.holds for kept in FeatureStore("store").contents()}


def test_ground_keeps_the_released_fields_and_refuses_other_models(detector, model, pictures):
    arguments = ["ground", "photos/2.png", "A dog has a red ball", "--draw", "drawn.png"]
    found = json.loads(CliRunner().invoke(app, [*arguments, "--model", detector]).stdout)
    assert [match["phrase"] for match in found] == ["A dog", "a red ball"]
    assert list(found[0])[:5] == ["phrase", "start", "end", "box", "score"]
    assert Image.open("drawn.png").size == (480, 328)
    assert "is not a known detector (OWL-ViT, OWLv2, Grounding DINO)" in refusal(Grounder, model)


@pytest.mark.parametrize("proven", [True, False])
def test_ground_says_when_its_search_was_cut_short(detector, pictures, monkeypatch, proven):
    def solve_within(problem, budget):
        assert budget
        return Matching(np.arange(len(problem.weights)), proven)

    monkeypatch.setattr(exact, "solve_within", solve_within)
    show_notice.cache_clear()
    done = CliRunner().invoke(app, ["ground", "photos/2.png", "A dog", "--model", detector])
    assert json.loads(done.stdout)[0]["proven"] is proven
    assert ("not proven best" in done.stderr) is not proven


@pytest.mark.parametrize("size", [(600, 400), (30, 900), (8, 8)])
def test_a_label_in_the_corner_is_drawn_whole(size):
    def ink(box):
        drawn = with_boxes(Image.new("RGB", size, "black"), [("Wide αβγ words", box)])
        return int((np.asarray(drawn).min(axis=2) > 200).sum())

    corner = ink([size[0] - 2, size[1] - 2, size[0] - 1, size[1] - 1])
    assert corner > 100 and corner == pytest.approx(ink([0, 0, 1, 1]), rel=0.15)
