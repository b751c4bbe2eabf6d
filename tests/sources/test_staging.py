"""A model's weights lie on a disk once, and every folder that has them works alone."""

import errno
import json
import os
import shutil
from pathlib import Path

import pytest

from crossground.sources.models import fetch_model
from crossground.store import large_files
from crossground.store.digests import content_digest
from crossground.store.large_files import place_file
from crossground.store.model_files import is_staged, keep_digest, model_digest, place_model
from crossground.store.walking import files_below

WEIGHTS = bytes(range(256)) * 8
CONFIG = json.dumps({"model_type": "bert"})


@pytest.fixture(autouse=True)
def small_files_are_large(monkeypatch):
    monkeypatch.setattr(large_files, "LARGE_BYTES", 1024)


@pytest.fixture
def no_clones(monkeypatch):
    """As on ext4, whatever file system the tests run on."""
    monkeypatch.setattr(large_files, "_clone", lambda source, target: False)


def write(folder, files):
    for name, content in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_bytes(content.encode() if isinstance(content, str) else content)
    return folder


def names(folder):
    return {path.relative_to(folder).as_posix() for path in files_below(folder)}


def test_a_linked_file_is_read_only_and_outlives_its_source(tmp_path, no_clones):
    write(tmp_path, {"blob": WEIGHTS})
    (tmp_path / "snapshot").symlink_to("blob")
    place_file(tmp_path / "snapshot", target := tmp_path / "staged/weights", immutable=True)
    assert target.samefile(tmp_path / "blob") and not target.is_symlink()
    assert not target.stat().st_mode & 0o222
    (tmp_path / "blob").unlink()
    assert target.read_bytes() == WEIGHTS


def test_a_file_on_another_file_system_is_copied(tmp_path, monkeypatch, no_clones):
    def refuse(*_):
        raise OSError(errno.EXDEV, os.strerror(errno.EXDEV))

    monkeypatch.setattr(Path, "hardlink_to", refuse)
    source = write(tmp_path, {"blob": WEIGHTS}) / "blob"
    place_file(source, target := tmp_path / "weights", immutable=True)
    assert target.read_bytes() == WEIGHTS and not target.samefile(source)
    assert source.stat().st_mode & target.stat().st_mode & 0o200


def test_a_users_model_that_is_overwritten_changes_no_export(tmp_path):
    mine = write(tmp_path / "mine", {"config.json": CONFIG, "model.safetensors": WEIGHTS})
    staged, export = tmp_path / "staged", tmp_path / "export"
    fetch_model(str(mine), staged)
    place_model(staged, export, tmp_path / "store", is_staged(staged))
    with (mine / "model.safetensors").open("r+b") as weights:
        weights.write(b"trained again")
    assert (staged / "model.safetensors").read_bytes() == WEIGHTS
    fetch_model(str(mine), staged)
    assert (staged / "model.safetensors").read_bytes().startswith(b"trained again")
    assert (export / "model.safetensors").read_bytes() == WEIGHTS


def test_exports_share_the_staged_weights_and_work_alone(tmp_path, no_clones):
    mine = write(tmp_path / "mine", {"config.json": CONFIG, "model.safetensors": WEIGHTS})
    fetch_model(str(mine), staged := tmp_path / "staged")
    for name in ("first", "second"):
        place_model(staged, tmp_path / name, tmp_path / "store", is_staged(staged))
    assert (staged / "model.safetensors").stat().st_nlink == 3
    assert (staged / "config.json").stat().st_nlink == 1  # users edit such files
    shutil.copytree(tmp_path / "first", tmp_path / "copied", symlinks=True)
    (tmp_path / "second").rename(tmp_path / "moved")
    for name in ("mine", "staged", "first"):
        shutil.rmtree(tmp_path / name)
    for name in ("copied", "moved"):
        assert (tmp_path / name / "model.safetensors").read_bytes() == WEIGHTS


def test_an_output_file_of_the_workflow_stays_writable(tmp_path, no_clones):
    tuned = write(tmp_path, {"tuned.safetensors": WEIGHTS}) / "tuned.safetensors"
    place_model(tuned, tmp_path / "export/tuned", tmp_path / "store", immutable=True)
    assert tuned.stat().st_nlink == 1 and tuned.stat().st_mode & 0o200


SHARDS = {"weight_map": {"a": "model-1.safetensors", "b": "model-2.safetensors"}}
LAYOUTS = {
    "whole": {"config.json": CONFIG, "model.safetensors": "w", "vocab.txt": "a"},
    "sharded": {
        "config.json": CONFIG,
        "model.safetensors.index.json": json.dumps(SHARDS),
        "model-1.safetensors": "a",
        "model-2.safetensors": "b",
    },
    "torch": {"config.json": CONFIG, "pytorch_model.bin": "w", "spiece.model": "p"},
    "timm": {"config.json": '{"architecture": "vgg11"}', "model.safetensors": "w"},
    "sentences": {
        "config.json": CONFIG,
        "modules.json": '[{"path": ""}, {"path": "2_Dense"}]',
        "sentence_bert_config.json": "{}",
        "model.safetensors": "w",
        "2_Dense/config.json": "{}",
        "2_Dense/model.safetensors": "d",
    },
}
STRAYS = """notes.txt trainer_state.json training_args.bin train_config.json old.safetensors
    pytorch_model.bin checkpoint-5/config.json checkpoint-5/model.safetensors""".split()


@pytest.mark.parametrize("layout", LAYOUTS)
def test_stray_files_are_left_out_and_the_key_in_the_store_stays(layout, tmp_path):
    mine = write(tmp_path / "mine", dict.fromkeys(STRAYS, "private") | LAYOUTS[layout])
    staged, export, store = (tmp_path / name for name in ("staged", "export", "store"))
    fetch_model(str(mine), staged)
    place_model(staged, export, store)
    assert names(staged) == names(export) == {*LAYOUTS[layout], "REVISION", "ORIGIN"}
    key = content_digest(mine, store)
    assert [model_digest(folder, store) for folder in (mine, staged, export)] == [key] * 3
    write(export, {"config.json": CONFIG + " "})
    assert model_digest(export, store) != key
    keep_digest(export, staged, store)
    assert model_digest(export, store) == key


def test_a_model_in_an_unknown_layout_keeps_every_file(tmp_path):
    files = {"weights.safetensors": "w", "palette.csv": "red", "tables/a.npy": "a"}
    fetch_model(str(write(tmp_path / "mine", files)), tmp_path / "staged")
    assert names(tmp_path / "staged") == {*files, "REVISION"}
