"""Pictures of more than 8 bits, and pictures for which memory runs out."""

import io
import sys
import tracemalloc

import numpy as np
import pytest
from PIL import Image

from crossground.data.pictures import images
from crossground.data.pictures.image_checks import size_or_fault
from crossground.data.pictures.images import load_image
from crossground.errors import Faults
from crossground.shortage import ShortageError
from helpers import command

PROBE = """
import re, resource, sys
from pathlib import Path
from crossground.data.pictures.images import load_image
used = int(re.search(r"VmData:\\s+(\\d+)", Path("/proc/self/status").read_text())[1]) << 10
resource.setrlimit(resource.RLIMIT_DATA, (used + (12 << 20), -1))
for path in sys.argv[1:]:
    try:
        load_image(path, least_side=32)
    except Exception as error:
        print(type(error).__name__)
"""


@pytest.mark.parametrize(
    ("dtype", "low", "white"),
    [("<u2", 0, 65535), (">u2", 0, 65535), ("i4", 0, 255), ("i4", -70, 900), ("f4", 0, 1)],
)
def test_strips_give_the_pixels_of_one_scale_for_the_whole_picture(monkeypatch, dtype, low, white):
    monkeypatch.setattr(images, "STRIP_PIXELS", 200)
    values = np.random.default_rng(0).uniform(low, white / 2, (47, 61)).astype(dtype)
    values[0, 0], values[-1, -1] = low, white
    Image.fromarray(values).save(content := io.BytesIO(), "TIFF")
    grey = np.rint((values.astype(float) - low) * 255 / (white - low)).astype(np.uint8)
    expected = Image.fromarray(grey).convert("RGB").reduce(4).resize((9, 20))
    found = load_image("deep.tif", (9, 20), least_side=10, content=content.getvalue())
    assert found.mode == "RGB" and found.tobytes() == expected.tobytes()


@pytest.mark.parametrize("dtype", ["u2", "f4"])
def test_a_deep_picture_is_never_held_as_floats(tmp_path, dtype):
    Image.fromarray(np.ones((3000, 3000), dtype)).save(
        path := tmp_path / "scan.tif", compression="packbits"
    )
    content = path.read_bytes()
    tracemalloc.start()
    load_image(path, least_side=32, content=content)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 3 * 3000**2


@pytest.mark.skipif(sys.platform != "linux", reason="needs Linux's limit on memory")
def test_no_decoder_calls_a_good_picture_bad_for_want_of_memory(tmp_path):
    names = ["a.png", "a.jpg", "a.webp", "a.tif"]
    for name in names:
        Image.new("RGB", (2600, 2600)).save(tmp_path / name, progressive=True, method=0)
    Image.new("RGB", (99, 99)).save(cut := tmp_path / "cut.png")
    cut.write_bytes(cut.read_bytes()[:60])
    (tmp_path / "probe.py").write_text(PROBE)
    errors = command("probe", *names, cut, cwd=tmp_path).stdout.split()
    assert errors == ["ShortageError"] * len(names) + ["InputError"]


def test_a_row_is_not_skipped_as_bad_for_want_of_memory(tmp_path, monkeypatch):
    def no_memory(*_):
        raise MemoryError

    Image.new("RGB", (4, 4)).save(path := tmp_path / "a.png")
    monkeypatch.setattr(images, "_pixels", no_memory)
    with pytest.raises(ShortageError, match=r"a\.png: there is not enough memory"):
        size_or_fault("row 1", path, Faults("table", skip=True))
