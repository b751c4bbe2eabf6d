"""Fingerprints the code that a rule runs, since Snakemake does not follow imports."""

import ast
import hashlib
from functools import cache
from pathlib import Path

from crossground.specs.home import HOME, PACKAGE

# These report on the work and cannot change its result.
IGNORED = {
    f"crossground.{name}"
    for name in ("pipeline.job", "runtime.progress", "errors", "version", "runtime.gpu_probe")
}
# A rule's parameters hold all that these decide for it.
IGNORED |= {"crossground.encoders.catalogue", "crossground.pipeline.sources"}


@cache
def code_fingerprint(script: str, *parts: str, templates: tuple[str, ...] = ()) -> str:
    """A hash of a script, of the parts it loads by name, and of all they import from crossground.

    Comments, docstrings and layout do not count.
    """
    waiting = [HOME / "workflow" / "scripts" / f"{script}.py"]
    waiting += [path for part in parts if (path := _module_path(f"crossground.{part}"))]
    pages = [HOME / "workflow" / "report" / name for name in templates]
    found = {path: path.read_text(encoding="utf-8") for path in pages}
    while waiting:
        path = waiting.pop()
        if path not in found:
            found[path], imports = _read(path)
            waiting += imports
    return hashlib.sha256("\n".join(sorted(found.values())).encode()).hexdigest()[:16]


def _module_path(name: str) -> Path | None:
    if not name.startswith("crossground.") or name in IGNORED:
        return None
    path = PACKAGE.joinpath(*name.split(".")[1:]).with_suffix(".py")
    return path if path.is_file() else None


@cache
def _read(path: Path) -> tuple[str, list[Path]]:
    tree, names = ast.parse(path.read_text(encoding="utf-8")), []
    for node in ast.walk(tree):
        if isinstance(node, ast.Import):
            names += [alias.name for alias in node.names]
        elif isinstance(node, ast.ImportFrom):
            names += [str(node.module), *(f"{node.module}.{alias.name}" for alias in node.names)]
        elif isinstance(node, ast.Module | ast.ClassDef | ast.FunctionDef):
            node.body = node.body[ast.get_docstring(node) is not None :]
    return ast.unparse(tree), [found for name in names if (found := _module_path(name))]
