"""A plug-in's fingerprint follows every file of its package that it imports."""

import pytest

from crossground.pipeline.reruns import code

FILES = ["__init__", "helper", "unused", "inner/__init__", "inner/near", "tools/__init__"]


@pytest.mark.parametrize(
    ("statement", "imported"),
    [
        ("from .near import K", {"inner/near"}),
        ("from . import near", {"inner/near"}),
        ("from ..helper import K", {"helper"}),
        ("from ..tools import K", {"tools/__init__"}),
        ("def f():\n    import acme.helper", {"helper"}),
    ],
)
def test_the_files_that_count(statement, imported, tmp_path, monkeypatch):
    def fingerprint():
        for function in (code.code_fingerprint, code._files_run_by, code._read):
            function.cache_clear()
        return code.code_fingerprint("split_samples", "acme.inner.part")

    paths = {name: tmp_path / f"acme/{name}.py" for name in FILES}
    for path in paths.values():
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text("K = 1")
    (tmp_path / "acme/inner/part.py").write_text(statement)
    monkeypatch.syspath_prepend(tmp_path)
    counted, before = set(), fingerprint()
    for name, path in paths.items():
        path.write_text("K = 2")
        if (after := fingerprint()) != before:
            counted.add(name)
        before = after
    assert counted == imported | {"__init__", "inner/__init__"}


def test_a_file_is_parsed_once_for_each_content_and_a_damaged_memo_is_ignored(
    tmp_path, monkeypatch
):
    monkeypatch.setattr("sys.dont_write_bytecode", False)
    parsed, parse, read = [], code._parse, code._read.__wrapped__
    monkeypatch.setattr(code, "_parse", lambda *given: parsed.append(given) or parse(*given))
    (path := tmp_path / "part.py").write_text("import os  # a remark")
    assert read(path, "") == read(path, "") == ("import os", ["os"]) and len(parsed) == 1
    path.write_text("import re  # a remark")
    assert read(path, "") == ("import re", ["re"])
    (memo,) = (tmp_path / "__pycache__").iterdir()
    memo.write_bytes(memo.read_bytes()[:-9])
    assert read(path, "") == ("import re", ["re"]) and len(parsed) == 3
