"""Each file of a model folder, missing, cut short or swapped for another, is named."""

import shutil
from pathlib import Path

import pytest

from crossground.serving.models.folder import ModelFolder
from crossground.serving.models.folder_writing import new_folder
from helpers import ROOT, refusal

# A folder of the first release does not list its files, so it cannot tell these.
UNTOLD = ("REVISION", "tokenizer_config.json")


@pytest.fixture(scope="module")
def released(tmp_path_factory):
    folder = tmp_path_factory.mktemp("released")
    shutil.unpack_archive(ROOT / "tests/release/6b5ac25.tar.xz", folder)
    return folder / "results/release/models"


def exported_again(source, target, task):
    old = ModelFolder(source, task, "cpu")
    recipes = [old.recipe(role) for role in old.notes["encoders"]]
    notes = {key: old.notes[key] for key in old.notes.keys() & {"matcher"}}
    with new_folder(target, task, recipes, **notes) as folder:
        for path in [*source.glob("*.safetensors"), *source.glob("*.parquet")]:
            shutil.copy(path, folder)
    return target


@pytest.mark.parametrize("listed", [True, False])
@pytest.mark.parametrize("name", ["retrieval/pascal50s/topics", "localization/flickr30k/detector"])
def test_every_damaged_file_is_named(released, tmp_path, name, listed):
    task, folder = Path(name).parts[0], tmp_path / "model"
    if listed:
        exported_again(released / name, folder, task)
    else:
        shutil.copytree(released / name, folder)
    files = {path: path.read_bytes() for path in folder.rglob("[!.]*") if path.is_file()}
    assert len(files) >= 7
    for path, whole in files.items():
        if not listed and path.name in UNTOLD:
            continue
        others = [content for other, content in files.items() if listed or other.name != path.name]
        for content in [None, b"", b"[]", whole[: len(whole) // 2], *set(others) - {whole}]:
            path.unlink() if content is None else path.write_bytes(content)
            assert path.name in refusal(ModelFolder, folder, task, "cpu")
        path.write_bytes(whole)
    ModelFolder(folder, task, "cpu")
