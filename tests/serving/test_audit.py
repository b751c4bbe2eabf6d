"""The audit's scores against worked answers, and its command."""

import numpy as np
import pandas as pd
import pytest
from PIL import Image
from typer.testing import CliRunner

from crossground.cli import app
from crossground.demo.pictures import draw_pictures
from crossground.retrieval.audit import copies, pairs
from crossground.retrieval.audit.labels import label_doubts
from crossground.retrieval.matchers.base import unit

MARKUP = "<b id=bold>a</b> dog"


def test_mismatch_and_vagueness_agree_with_their_definitions(monkeypatch):
    monkeypatch.setattr(pairs, "BLOCK_CELLS", 12)
    rng, owners = np.random.default_rng(0), np.array([0, 0, 1, 2, 3, 4, 4])
    texts, pictures = (unit(rng.normal(size=(count, 30))) for count in (7, 5))
    originals = np.array([0, 1, 2, 1, 4])
    odds, expected, counts = np.exp(pairs.SHARPNESS * texts @ pictures.T), [], []
    chances = odds / odds.sum(axis=1, keepdims=True)
    for _ in range(pairs.ROUNDS):
        chances *= np.bincount(owners) / chances.sum(axis=0)
        chances /= chances.sum(axis=1, keepdims=True)
    for text, picture in enumerate(owners):
        paired, rivals = odds[text, picture], originals != originals[picture]
        expected.append(-np.log(chances[text, ~rivals].sum()))
        counts.append(sum(odds[text, n] >= paired for n in set(originals[rivals])))
    assert pairs.mismatch(texts, pictures, owners, originals) == pytest.approx(expected, abs=1e-9)
    assert pairs.vagueness(texts, pictures, owners, originals).tolist() == counts


def test_a_smaller_copy_is_grouped_and_another_colour_is_not(tmp_path):
    red = Image.new("RGB", (400, 400), "white")
    red.paste("red", (160, 120, 240, 280))
    (blue := red.copy()).paste("darkred", (160, 120, 240, 280))
    paths = [str(tmp_path / f"{n}.jpg") for n in range(3)]
    for image, path in zip((blue, red, red.resize((130, 130))), paths, strict=True):
        image.save(path, quality=50)
    assert copies.find_originals(np.ones((3, 1)), paths).tolist() == [0, 1, 1]


def test_wrong_labels_are_doubted_most_and_a_lone_one_is_not_judged():
    rng, true = np.random.default_rng(0), np.arange(61) % 3
    x, y = (np.eye(8)[true] + rng.normal(0, 0.2, (61, 8)) for _ in "xy")
    given = true.copy()
    given[[4, 9, 60]] = 0, 2, 7
    doubts, likeliest = label_doubts(x, y, given, np.arange(61))
    assert set(np.argsort(-doubts)[:2]) == {4, 9} and np.isnan(doubts[60])
    assert likeliest[:60].tolist() == true[:60].tolist()


def test_the_command_gives_every_row_and_a_page(model, tmp_path, page):
    rows = []
    for number, (label, image, captions) in enumerate(draw_pictures(np.random.default_rng(0), 3)):
        image.save(tmp_path / f"{number}.png")
        rows.append([f"00{number}", f"{number}.png", f"{captions[0]} {MARKUP}", label])
    image.save(tmp_path / "copy.jpg", quality=95)
    (tmp_path / "bad.png").write_text("no picture")
    rows += [[name, name, "a dog", label] for name in ("copy.jpg", "bad.png", "gone.png")]
    rows.append(["silent", "0.png", "", label])
    pd.DataFrame(rows, columns=["id", "image", "caption", "label"]).to_csv(tmp_path / "t.csv")
    arguments = ["audit", str(tmp_path / "t.csv"), "--out", str(tmp_path / "out"), "-m", model]
    assert "'text'" in CliRunner().invoke(app, arguments).stderr
    done = CliRunner().invoke(app, [*arguments, "--column", "text=caption"])
    assert "3 rows could not be scored" in done.stdout, done.output
    found = pd.read_parquet(tmp_path / "out/audit.parquet").set_index("id")
    assert list(found.index) == [row[0] for row in rows]
    assert list(found.index[found["mismatch"].isna()]) == ["bad.png", "gone.png", "silent"]
    assert list(found["duplicate_group"].dropna().index) == [f"00{number}", "copy.jpg"]
    page.goto((tmp_path / "out/audit.html").as_uri())
    assert MARKUP in page.inner_text("body") and not page.locator("#bold").count()
    page.evaluate("Promise.all([...document.images].map(image => image.decode()))")  # or raises
