"""Fingerprints the code that a rule runs, since Snakemake does not follow imports."""

import ast
import hashlib
from collections.abc import Iterator
from functools import cache
from importlib.util import find_spec, resolve_name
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
    "pipeline.jobs.job",
    "pipeline.layout",
)


@cache
def code_fingerprint(script: str, *modules: str, templates: tuple[str, ...] = ()) -> str:
    """A hash of a script, of the modules of the parts that it loads, and of all that they import
    from crossground or from those parts' own packages.

    Comments, docstrings and layout do not count.
    """
    packages = {"crossground", *(name.partition(".")[0] for name in modules)}
    pages = [HOME / "workflow" / "report" / name for name in templates]
    texts = {path: path.read_text(encoding="utf-8") for path in pages}
    waiting = [(HOME / "workflow" / "scripts" / f"{script}.py", "")]
    for module in modules:
        waiting += _files_run_by(module)
    while waiting:
        path, package = waiting.pop()
        if path in texts:
            continue
        texts[path], imports = _read(path, package)
        for module in imports:
            if module.partition(".")[0] in packages:
                waiting += _files_run_by(module)
    return hashlib.sha256("\n".join(sorted(texts.values())).encode()).hexdigest()[:16]


@cache
def _files_run_by(module: str) -> list[tuple[Path, str]]:
    """The files that importing a module runs, each with the package that it lies in."""
    top, _, inside = module.partition(".")
    if top != "crossground":
        return list(_plugin_files(top, inside.split(".") if inside else []))
    # Our packages' __init__ files hold no code that a job runs.
    path = PACKAGE / f"{inside.replace('.', '/')}.py"
    ignored = any(f"{inside}.".startswith(f"{name}.") for name in IGNORED)
    return [(path, module.rpartition(".")[0])] if path.is_file() and not ignored else []


def _plugin_files(top: str, steps: list[str]) -> Iterator[tuple[Path, str]]:
    spec = find_spec(top)
    if spec is None:
        return
    if spec.submodule_search_locations is None:
        yield Path(str(spec.origin)), ""
        return
    for root in spec.submodule_search_locations:
        for depth in range(len(steps) + 1):
            folder, package = Path(root, *steps[:depth]), ".".join([top, *steps[:depth]])
            for name in ["__init__", *steps[depth : depth + 1]]:
                if (path := folder / f"{name}.py").is_file():
                    yield path, package


@cache
def _read(path: Path, package: str) -> tuple[str, list[str]]:
    """A file's code without comments or docstrings, and the full names of what it imports."""
    tree, names = ast.parse(path.read_bytes()), []
    for node in ast.walk(tree):
        if isinstance(node, ast.Import):
            names += [alias.name for alias in node.names]
        elif isinstance(node, ast.ImportFrom) and (package or not node.level):
            module = resolve_name("." * node.level + (node.module or ""), package)
            names += [module, *(f"{module}.{alias.name}" for alias in node.names)]
        elif isinstance(node, ast.Module | ast.ClassDef | ast.FunctionDef):
            node.body = node.body[ast.get_docstring(node) is not None :]
    return ast.unparse(tree), names
