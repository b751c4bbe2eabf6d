"""Fingerprints the code that a rule runs, since Snakemake does not follow imports."""

import ast
import hashlib
from functools import cache
from importlib.util import find_spec
from pathlib import Path

from crossground.specs.home import HOME, PACKAGE

# These report on the work, or decide what a rule's parameters hold. Neither is its code.
IGNORED = (
    "errors",
    "version",
    "runtime.progress",
    "runtime.gpu_probe",
    "runtime.process",
    "runtime.hardware",
    "specs",
    "pipeline.job",
    "pipeline.layout",
)


@cache
def code_fingerprint(script: str, *modules: str, templates: tuple[str, ...] = ()) -> str:
    """A hash of a script, of the modules of the parts that it loads, and of all that they import
    from crossground or from those parts' own packages.

    Comments, docstrings and layout do not count.
    """
    waiting = [HOME / "workflow" / "scripts" / f"{script}.py"]
    packages = {"crossground", *(name.partition(".")[0] for name in modules)}
    waiting += filter(None, map(_module_path, modules))
    pages = [HOME / "workflow" / "report" / name for name in templates]
    found = {path: path.read_text(encoding="utf-8") for path in pages}
    while waiting:
        path = waiting.pop()
        if path not in found:
            found[path], imports = _read(path)
            own = (name for name in imports if name.partition(".")[0] in packages)
            waiting += filter(None, map(_module_path, own))
    return hashlib.sha256("\n".join(sorted(found.values())).encode()).hexdigest()[:16]


@cache
def _module_path(name: str) -> Path | None:
    package, _, inside = name.partition(".")
    if package == "crossground":
        if any(f"{inside}.".startswith(f"{own}.") for own in IGNORED):
            return None
        start = PACKAGE
    else:
        origin = Path(str(getattr(find_spec(package), "origin", package)))
        start = origin.parent if origin.stem == "__init__" else origin.with_suffix("")
    path = start.joinpath(*inside.split(".")).with_suffix(".py")
    return path if path.is_file() else None


@cache
def _read(path: Path) -> tuple[str, list[str]]:
    tree, names = ast.parse(path.read_text(encoding="utf-8")), []
    for node in ast.walk(tree):
        if isinstance(node, ast.Import):
            names += [alias.name for alias in node.names]
        elif isinstance(node, ast.ImportFrom):
            names += [str(node.module), *(f"{node.module}.{alias.name}" for alias in node.names)]
        elif isinstance(node, ast.Module | ast.ClassDef | ast.FunctionDef):
            node.body = node.body[ast.get_docstring(node) is not None :]
    return ast.unparse(tree), names
