"""What can be known of GPUs without one: names, advice, and what is handed to a device."""

import platform
from itertools import product

import numpy as np
import pytest
import torch
from PIL import Image
from typer.testing import CliRunner

from crossground import Grounder, Searcher
from crossground.cli import app
from crossground.runtime import gpu_probe, nvidia
from crossground.runtime.devices import to_device
from crossground.runtime.hardware import device_named
from crossground.runtime.nvidia import advice
from crossground.runtime.precision import choose_precision, precision_to_repeat
from helpers import refusal
from networks import save_detector, save_dual

CARDS = (35, 50, 52, 53, 60, 61, 62, 70, 72, 75, 80, 86, 87, 89, 90, 100, 103, 110, 120, 121)
DRIVERS = {"12.6": 525, "13.0": 580}  # from NVIDIA's table of minor version compatibility


@pytest.fixture(autouse=True)
def on_x86(monkeypatch):
    monkeypatch.setattr(platform, "machine", lambda: "x86_64")


@pytest.mark.parametrize(
    ("driver", "build", "remedy"),
    [
        ("570.153.02", "13.0", "install driver 580 or later."),
        ("570.153.02", "12.6", "install driver 580 or later, and run `make install TORCH=cu130`"),
        ("570.153.02", None, "install driver 580 or later, and run `make install TORCH=cu130`"),
        ("580.65.06", "12.6", "TORCH=cu130"),
        ("580.65.06", "13.0", "suits"),
    ],
)
def test_the_advice_for_an_rtx_5090(driver, build, remedy):
    assert remedy in advice(f"NVIDIA GeForce RTX 5090, {driver}, 12.0", build)


def test_a_build_that_we_do_not_list_is_judged_by_its_own_kernels():
    gpu = "NVIDIA GeForce RTX 5090, 570.153.02, 12.0"
    assert "suits" in advice(gpu, "12.8", [90, 100, 120])
    assert "suits" not in advice(gpu, "12.8", [80, 90])


@pytest.mark.skipif(
    not hasattr(torch.cuda, "DEVICE_REQUIREMENT") or not torch.__version__.startswith("2.14"),
    reason="the advice is for the version of torch that make install takes",
)
@pytest.mark.parametrize("processor", ["x86_64", "aarch64"])
def test_the_advice_agrees_with_torchs_own_table(processor, monkeypatch):
    monkeypatch.setattr(platform, "machine", lambda: processor)
    table = torch.cuda.PYTORCH_RELEASES_CODE_CC
    assert {build: table[build] for build in DRIVERS} == nvidia.KERNELS
    for card, driver, build in product(CARDS, (470, 550, 570, 580), (None, *DRIVERS)):
        with_kernels = {
            version
            for version in DRIVERS
            if any(
                card in torch.cuda.DEVICE_REQUIREMENT[code] for code in table[version][processor]
            )
        }
        working = {version for version in with_kernels if driver >= DRIVERS[version]}
        said = advice(f"card, {driver}.1, {card / 10}", build)
        advised = {version for version in DRIVERS if f"cu{version.replace('.', '')}" in said}
        assert ("suits" in said) == (build in working), said
        assert advised <= (working or with_kernels), said
        assert ("newer driver" in said) == bool(with_kernels and not working), said
        assert ("device: cpu" in said) == (not with_kernels), said


def test_a_card_is_a_device_with_the_precision_of_any_other(tmp_path):
    assert device_named("cuda:1", tmp_path) == "cuda:1"
    assert choose_precision("auto", "cuda:1", "transformer") == "float16"
    assert precision_to_repeat(None, "cuda:1") == "float16"
    for name in ("gpu", "cuda:", "cuda:-1", "cuda:01", "cuda:0,1", "cpu:1"):
        assert "such as cuda:1" in refusal(device_named, name, tmp_path)


@pytest.fixture(scope="module")
def project(tmp_path_factory):
    folder = tmp_path_factory.mktemp("project")
    save_dual("siglip", folder / "dual")
    save_detector(folder / "detector")
    (folder / "photos").mkdir()
    for colour in ("red", "blue"):
        Image.new("RGB", (40, 30), colour).save(folder / f"photos/{colour}.png")
    (folder / "pairs.csv").write_text("image,text\nphotos/red.png,red\nphotos/blue.png,a\n")
    return folder


@pytest.fixture
def two_cards(project, monkeypatch):
    """torch counts two cards. No machine has a card 99, so a request for it fails everywhere."""
    monkeypatch.chdir(project)
    monkeypatch.setattr(torch.cuda, "device_count", lambda: 2)
    gpu_probe.gpu_fault.cache_clear()
    yield
    gpu_probe.gpu_fault.cache_clear()


@pytest.mark.parametrize(
    "line",
    [
        "search red --folder photos --model dual",
        "audit pairs.csv --out audit --model dual",
        "ground photos/red.png [red] --model detector",
        "label photos dog --out boxes.json --model detector",
    ],
)
def test_a_command_tries_the_card_that_it_is_given(line, two_cards):
    done = CliRunner().invoke(app, [*line.split(), "--device", "cuda:99"])
    said = " ".join(done.output.split())
    assert done.exit_code == 1 and "cannot use cuda:99" in said and "cuda:0, cuda:1." in said


def test_the_api_tries_the_card_that_it_is_given(two_cards):
    assert "cannot use cuda:99" in refusal(Searcher("dual", "cuda:99").index, "photos")
    ground = Grounder("detector", "cuda:99").ground
    assert "cannot use cuda:99" in refusal(ground, "photos/red.png", "[red]")


@pytest.mark.parametrize("make", [np.array, lambda values: torch.from_numpy(np.array(values))])
def test_no_double_is_handed_to_a_device_that_lacks_them(make):
    meta = torch.device("meta")
    assert to_device(make([0.5]), meta).dtype == torch.float32
    assert to_device(make([1]), meta).dtype == torch.int64
