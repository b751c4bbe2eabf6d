"""The guard replaces and deletes only what it wrote itself, and nobody has changed since."""

import pytest

from crossground.store.guard import Output
from helpers import refusal


def write(path, content, **options):
    """`content` is a file's text, or a folder's texts by their paths."""
    with Output(path, "choose another", **options).writing() as scratch:
        for name, text in content.items() if isinstance(content, dict) else [(".", content)]:
            (scratch / name).parent.mkdir(parents=True, exist_ok=True)
            (scratch / name).write_text(text)


def texts(folder):
    files = (path for path in folder.rglob("*") if path.is_file())
    return {path.relative_to(folder).as_posix(): path.read_text() for path in files}


def test_a_file_is_replaced_until_its_user_edits_it(tmp_path):
    write(out := tmp_path / "out.txt", "one")
    write(out, "two")
    assert "its own input" in refusal(write, out, "three", inputs=[tmp_path / "./out.txt"])
    out.write_text("owt")
    assert "has changed since" in refusal(write, out, "three")
    assert out.read_text() == "owt" and len(list(tmp_path.iterdir())) == 2
    out.unlink()
    write(out, "three")
    assert out.read_text() == "three"


def test_a_file_that_appears_during_the_work_stays(tmp_path):
    out = tmp_path / "out.txt"
    with pytest.raises(ValueError, match="did not write"), Output(out, "").writing() as scratch:
        scratch.write_text("ours")
        out.write_text("the user's")
    assert texts(tmp_path) == {"out.txt": "the user's"}


def test_a_link_or_a_folder_in_a_files_place_stays(tmp_path):
    (tmp_path / "link").symlink_to("nowhere")
    (tmp_path / "folder").mkdir()
    assert "did not write" in refusal(write, tmp_path / "link", "text")
    assert "is a folder" in refusal(write, tmp_path / "folder", "text")
    assert (tmp_path / "link").is_symlink() and not texts(tmp_path)


def test_a_shared_folder_loses_only_our_unchanged_files(tmp_path):
    out = tmp_path / "out"
    write(out, {"kept": "1", "old/stale": "1", "edited": "1", "gone/stale": "1"}, shared=True)
    (out / "edited").write_text("mine")
    (out / "old/notes").write_text("mine")
    write(out, {"kept": "2"}, shared=True)
    expected = {"kept": "2", "edited": "mine", "old/notes": "mine"}
    assert texts(out) == expected and not (out / "gone").exists()
    for name in ("edited", "old/notes", "edited/below"):
        assert "not replaced" in refusal(write, out, {"kept": "3", name: "3"}, shared=True)
    assert "did not write" in refusal(write, out, {"kept": "3"})
    assert texts(out) == expected


def test_nothing_is_written_or_deleted_through_a_users_link(tmp_path):
    write(out := tmp_path / "out", {"weights/file": "1"}, shared=True)
    (out / "weights").rename(tmp_path / "elsewhere")
    (out / "weights").symlink_to("../elsewhere")
    assert "did not write" in refusal(write, out, {"weights/file": "2"}, shared=True)
    write(out, {"other": "2"}, shared=True)
    assert texts(tmp_path / "elsewhere") == {"file": "1"}


def test_a_write_that_was_cut_short_can_be_repeated(tmp_path, monkeypatch):
    def replace(source, target):
        if target.name == "b":
            raise KeyboardInterrupt
        source.rename(target)

    write(out := tmp_path / "out", {"a": "1", "b": "1"})
    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr("pathlib.Path.replace", replace)
        write(out, {"a": "2", "b": "2"})
    assert texts(out) == {"a": "2", "b": "1"}
    write(out, {"a": "3", "b": "3"})
    assert texts(out) == {"a": "3", "b": "3"}
