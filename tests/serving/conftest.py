import pytest
import torch
from PIL import Image

from crossground import Searcher
from networks import save_detector, save_dual

COLOURS = ("red", "green", "blue", "orange", "purple", "black")


@pytest.fixture(scope="session")
def model(tmp_path_factory):
    torch.manual_seed(0)
    return save_dual("siglip", tmp_path_factory.mktemp("model"))[2]


@pytest.fixture
def searcher(model, tmp_path, monkeypatch):
    """With a store of its own, in which a file counts as unchanged at once."""
    monkeypatch.setattr("crossground.serving.index.pictures.SETTLED_NS", 0)
    return Searcher(model, "cpu", tmp_path / "store")


@pytest.fixture
def photos(tmp_path):
    (folder := tmp_path / "photos").mkdir()
    for colour in COLOURS:
        Image.new("RGB", (40, 30), colour).save(folder / f"{colour}.png")
    return folder


@pytest.fixture(scope="session")
def detector(tmp_path_factory):
    torch.manual_seed(0)
    return save_detector(tmp_path_factory.mktemp("detector"))
