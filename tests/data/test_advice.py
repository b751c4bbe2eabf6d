"""What a reader advises when paths, rows or class names look wrong."""

from pathlib import Path

import pytest

from crossground.data.names import notice_lookalikes
from crossground.errors import Faults
from helpers import read_dataset, refusal


def read(folder, prefix="", labels=("a", "b"), **settings):
    rows = [f"{prefix}{n}.png,thing {n},{labels[n % 2]}" for n in range(12)]
    (path := folder / "t.csv").write_text("\n".join(["image,text,label", *rows]))
    return read_dataset([path], {"format": "table", "path": str(path), **settings})


@pytest.mark.parametrize("prefix", ["", "photos/", "/mnt/export/media/photos/", "old/"])
def test_a_wrong_prefix_gets_a_guess_and_no_advice_to_skip_every_row(pictures, prefix):
    (right := pictures / "media" / "photos").mkdir(parents=True)
    for path in pictures.glob("*.png"):
        path.rename(right / path.name)
    message = refusal(read, pictures, prefix)
    assert f"did you mean {Path(right, '0.png')}?" in message and "skip_bad_rows" not in message


def test_skipping_is_advised_if_rows_would_be_left(pictures):
    (pictures / "3.png").write_text("no picture")
    assert "skip_bad_rows: true" in refusal(read, pictures)
    assert "skip_bad_rows" not in refusal(read, pictures, labels=("", ""))


def test_classes_that_differ_only_by_punctuation_get_a_notice(pictures):
    (notice,) = read(pictures, labels=("T-shirt", "tshirt.")).faults.notices
    assert "'t-shirt' and 'tshirt.'" in notice
    notice_lookalikes(["1.5", "15", "-1", "1", "cat", "cats", None], faults := Faults(""))
    assert not faults.notices
