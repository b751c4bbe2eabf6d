"""The commands leave a user's files whole, and send on no picture's metadata or path."""

import base64
import json
import re
from pathlib import Path

import pandas as pd
import pytest
from PIL import Image
from typer.testing import CliRunner

from crossground.cli import app, options
from crossground.store.private_paths import without_folders, without_paths
from helpers import refusal

SECRETS = {"comment": b"SECRET", "xmp": b"<x>SECRET</x>", "icc_profile": b"SECRET" * 30}


def run(*arguments):
    return CliRunner().invoke(app, list(map(str, arguments)))


@pytest.fixture
def album(tmp_path, monkeypatch):
    """Photos with metadata, outside the working folder."""
    for name in ("album", "work"):
        (tmp_path / name).mkdir()
    monkeypatch.chdir(tmp_path / "work")
    exif = Image.Exif()
    exif[0x010F] = "SECRET"
    for colour in ("red", "green", "blue"):
        Image.new("RGB", (40, 30), colour).save(
            tmp_path / f"album/{colour}.jpg", exif=exif, **SECRETS
        )
    return tmp_path / "album"


def test_draw_replaces_only_its_own_drawing_which_has_no_metadata(album, detector):
    def draw(target, photo=album / "red.jpg"):
        return run("ground", photo, "a dog", "--model", detector, "--draw", target)

    before = (album / "blue.jpg").read_bytes()
    assert "did not write" in draw(album / "blue.jpg").stderr
    assert (album / "blue.jpg").read_bytes() == before
    for name in ("a.jpg", "a.jpg", "a.png", "a.webp", "a.tiff", "a.gif"):
        assert draw(name).exit_code == 0
        assert b"SECRET" not in Path(name).read_bytes()
        assert not Image.open(name).info.get("icc_profile")
    assert "its own input" in draw("a.jpg", "a.jpg").stderr


def test_an_audit_keeps_a_users_page_and_decisions_and_names_no_folder(album, model):
    def audit(table="t.csv"):
        return run("audit", table, "--out", ".", "--model", model)

    paths = [*album.iterdir(), album / "missing.jpg"]
    pd.DataFrame({"image": paths, "text": ["a", "red", "dog", "ball"]}).to_csv("t.csv")
    (page := Path("audit.html")).write_text("my own page")
    assert "did not write" in audit().stderr
    assert page.read_text() == "my own page" and not Path("audit.parquet").exists()
    page.unlink()
    assert [audit().exit_code, audit().exit_code] == [0, 0]

    html = page.read_text()
    pictures = list(map(base64.b64decode, re.findall(r"base64,([\w+/=]+)", html)))
    assert pictures and not any(b"SECRET" in picture for picture in pictures)
    assert "missing.jpg" in html and album.parent.name not in html and str(model) not in html

    assert "its own input" in audit("audit.parquet").stderr
    pd.read_parquet("audit.parquet").assign(decision="keep").to_parquet("audit.parquet")
    assert "has changed since" in audit().stderr
    assert "decision" in pd.read_parquet("audit.parquet")


def test_label_keeps_an_edited_page_and_names_no_folder(album, detector):
    arguments = ["label", album, "dog", "--out", "boxes.json", "--model", detector]
    assert run(*arguments).exit_code == 0
    written = Path("boxes.json").read_text() + (html := Path("boxes.html").read_text())
    assert str(album) not in written and str(detector) not in written
    Path("boxes.html").write_text(html + "my remark")
    assert "has changed since" in run(*arguments).stderr
    assert Path("boxes.html").read_text().endswith("my remark")


def test_a_model_of_generated_data_is_no_default(tmp_path, monkeypatch):
    def export(run_name, generated):
        for task in ("retrieval", "localization"):
            (folder := Path("results", run_name, "models", task, "d/f")).mkdir(parents=True)
            (folder / "model.json").write_text(
                json.dumps({"provenance": {"generated_data": generated}})
            )
            (folder / "detector.safetensors").touch()

    monkeypatch.chdir(tmp_path)
    export("demo", True)
    assert options.model_for(None, tmp_path) is None and options.only_detector() is None
    assert not options.exported_models("localization")
    assert "--folder" in refusal(options.model_for, None)
    export("mine", False)
    assert options.model_for(None, tmp_path) == "results/mine/models/retrieval/d/f"
    assert options.only_detector() == "results/mine/models/localization/d/f"


def test_paths_are_cut_short_and_other_words_are_not(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("HOME", "/Users/Ann Lee")
    kept = ["google/siglip2", "https://example.org/a/b.zip", "/", "photos/1.jpg", 3, None]
    given = {
        "kept": kept,
        "paths": ["/mnt/Ann Lee", "~/t.csv", "../x/t.csv", f"{tmp_path}/a/t.csv"],
    }
    assert without_paths(given) == {"kept": kept, "paths": ["…", "…/t.csv", "…/t.csv", "a/t.csv"]}
    said = "/Users/Ann Lee/shop/t.csv, row 3: '/data/ann/1.jpg' is 1/2 of https://example.org/a/b"
    assert without_folders(said) == "…/t.csv, row 3: '…/1.jpg' is 1/2 of https://example.org/a/b"
