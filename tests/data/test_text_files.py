"""Text files in any usual encoding, and compressed ones."""

import bz2
import gzip
import lzma
import zipfile

import pyarrow as pa
import pytest

from crossground.data.decoding.text_files import read_text
from crossground.data.tabular.records import read_records
from crossground.errors import Faults
from helpers import refusal

CODE_PAGES = {
    "красный чайник": "cp1251",
    "żółty czajnik z pokrywką": "cp1250",
    "红色的茶壶": "gbk",
    "紅色的茶壺": "cp950",
    "赤いティーポット": "cp932",
    "빨간 주전자": "cp949",
    "κόκκινη τσαγιέρα": "cp1253",
    "½ cup at 25°C": "cp1252",
    "è vero": "cp1252",
    "naïve": "cp1252",
    "czajnik z pokrywką": "cp1250",
    "théière à café": "cp1252",
    "café": "cp1252",
    "blå kanne": "cp1252",
}


def table(*texts):
    return "image,text\n" + "".join(f"{n}.jpg,{text}\n" for n, text in enumerate(texts))


@pytest.mark.parametrize(("text", "encoding"), CODE_PAGES.items())
@pytest.mark.parametrize("english_rows", [0, 10_000])
def test_a_table_in_one_of_excels_code_pages_is_read(tmp_path, text, encoding, english_rows):
    content = table(*["a plain red teapot"] * english_rows, *[text] * 3)
    (path := tmp_path / "t.csv").write_text(content, encoding)
    assert read_text(path, faults=(faults := Faults(path))) == content
    assert f"Line {english_rows + 2} reads: {english_rows}.jpg,{text}" in faults.notices[0]


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-32"])
@pytest.mark.parametrize(
    "text", ["€€ ©®™ 😀😀", "Ã©", "à", '<?xml encoding="cp1252"?>é', "茶壶", "\ufffd", "plain"]
)
def test_unicode_is_never_taken_for_a_code_page(tmp_path, text, encoding):
    (path := tmp_path / "t").write_text(table(text), encoding)
    assert read_text(path, faults=(faults := Faults(path))) == table(text)
    assert not faults.notices


def test_a_stray_byte_in_utf8_is_refused_by_its_line_or_spoils_only_itself(tmp_path):
    content = table("Théière", "pot", "it?s").replace("\n", "\r\n")
    (path := tmp_path / "t.csv").write_bytes(content.encode().replace(b"?", b"\x92"))
    assert "Line 4 reads: 2.jpg,it\ufffds" in refusal(read_text, path)
    assert read_text(path, "utf-8", faults := Faults(path)) == table("Théière", "pot", "it\ufffds")
    assert "Line 4 reads" in faults.notices[0]


def write_zip(path, content, names=("rows", "__MACOSX/._rows")):
    with zipfile.ZipFile(path, "w") as archive:
        for name in names:
            archive.writestr(name, content)


COMPRESSED = {
    "gz": lambda path, content: path.write_bytes(gzip.compress(content)),
    "BZ2": lambda path, content: path.write_bytes(bz2.compress(content)),
    "xz": lambda path, content: path.write_bytes(lzma.compress(content)),
    "zst": lambda path, content: path.write_bytes(pa.compress(content, "zstd", asbytes=True)),
    "zip": write_zip,
}
ROWS = {"tsv": "image\ttext\n0.jpg\tthé\n", "jsonl": '{"image": "0.jpg", "text": "thé"}\n'}


@pytest.mark.parametrize("compression", COMPRESSED)
@pytest.mark.parametrize("form", ROWS)
def test_a_compressed_table_is_read_and_refused_if_cut_short(tmp_path, compression, form):
    COMPRESSED[compression](path := tmp_path / f"t.{form}.{compression}", ROWS[form].encode())
    ((_, record),) = read_records(path, {"text": "text"}, {}, Faults(path))
    assert record == {"text": "thé"}
    path.write_bytes(path.read_bytes()[:-6])
    assert f"{path}: not a readable .{compression} file" in refusal(read_text, path)


def test_no_file_of_a_zip_is_left_out_in_silence(tmp_path):
    write_zip(path := tmp_path / "t.zip", b"text\na\n", ["train.csv", "test.csv"])
    assert "it holds 2 files" in refusal(read_text, path)
