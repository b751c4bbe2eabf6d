import io
import tarfile
import zipfile

import pytest

from crossground.sources.unpack import unpack
from helpers import refusal


def zipped(path, files):
    with zipfile.ZipFile(path, "w", zipfile.ZIP_DEFLATED) as archive:
        for name, content in files.items():
            archive.writestr(name, content)
    return path


def test_inner_archives_open_and_macos_twins_are_left_out(tmp_path):
    inner = zipped(io.BytesIO(), {"b.txt": "inner"}).getvalue()
    files = {"a/1.jpg": "photo", "__MACOSX/a/._1.jpg": "twin", "a/more.zip": inner}
    unpack(zipped(tmp_path / "x.zip", files), tmp_path / "out", 1)
    found = {p.name: p.read_text() for p in (tmp_path / "out").rglob("*") if p.is_file()}
    assert found == {"1.jpg": "photo", "b.txt": "inner"}


@pytest.mark.parametrize("name", ["../escaped", "a/../../escaped", "..\\escaped"])
def test_nothing_is_written_outside(tmp_path, name):
    archive = zipped(tmp_path / "x.zip", {"fine": "", name: ""})
    assert "outside" in refusal(unpack, archive, tmp_path / "out", 1)
    assert list(tmp_path.iterdir()) == [archive]


def test_links_size_and_damage_are_refused(tmp_path):
    with tarfile.open(tmp_path / "x.tar", "w") as archive:
        link = tarfile.TarInfo("link")
        link.type, link.linkname = tarfile.SYMTYPE, "elsewhere"
        archive.addfile(link)
    assert "link" in refusal(unpack, tmp_path / "x.tar", tmp_path / "out", 1)
    large = zipped(tmp_path / "x.zip", {"zeros": bytes(2_000_000)})
    assert "max_unpacked_gb" in refusal(unpack, large, tmp_path / "out", 0.001)
    large.write_bytes(large.read_bytes()[:500])
    assert "x.zip: damaged" in refusal(unpack, large, tmp_path / "out", 1)
    assert not (tmp_path / "out").exists()


def test_a_zip_that_a_second_mirror_gave_under_a_tars_name(tmp_path):
    with zipfile.ZipFile(tmp_path / "data.tar.gz", "w") as zipped:
        zipped.writestr("a.txt", "text")
    unpack(tmp_path / "data.tar.gz", tmp_path / "out", 1)
    assert (tmp_path / "out/a.txt").read_text() == "text"
