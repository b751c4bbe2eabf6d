"""Fingerprints the code that a rule runs, since Snakemake does not follow imports."""

import ast
import hashlib
import json
import sys
from collections.abc import Iterator, Sequence
from contextlib import suppress
from functools import cache
from importlib.util import cache_from_source, find_spec, resolve_name
from pathlib import Path

from crossground.specs.catalogue import FOLDERS, list_parts
from crossground.specs.home import HOME, PACKAGE
from crossground.specs.plugin_files import file_of, module_name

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
    from crossground, from those parts' own packages, or from the folder of a user's file.

    Comments, docstrings and layout do not count.
    """
    pages = [HOME / "workflow" / "report" / name for name in templates]
    texts = [path.read_text(encoding="utf-8") for path in pages]
    texts += _sources(modules, HOME / "workflow" / "scripts" / f"{script}.py").values()
    return hashlib.sha256("\n".join(sorted(texts)).encode()).hexdigest()[:16]


def plugin_sources(file: str) -> list[Path]:
    """A user's file of parts, and the files in its folder that it imports."""
    module = module_name(file)
    parts = [part for group in FOLDERS for part in list_parts(group).values()]
    modules = [name for part in parts if part.module == module for name in part.modules]
    return sorted(path for path in _sources(modules) if not path.is_relative_to(PACKAGE))


def _sources(modules: Sequence[str], *scripts: Path) -> dict[Path, str]:
    packages = {"crossground", *(name.partition(".")[0] for name in modules)}
    folders = {Path(file).absolute().parent for file in map(file_of, modules) if file}
    waiting = [(script, "") for script in scripts]
    for module in modules:
        waiting += _files_run_by(module)
    texts: dict[Path, str] = {}
    while waiting:
        path, package = waiting.pop()
        if path in texts:
            continue
        texts[path], imports = _read(path, package)
        for module in imports:
            top = module.partition(".")[0]
            if top in packages or any(_lies_in(folder, top) for folder in folders):
                waiting += _files_run_by(module)
    return texts


def _lies_in(folder: Path, top: str) -> bool:
    """Whether Python finds this module or package in the folder itself."""
    if not (folder / f"{top}.py").is_file() and not (folder / top).is_dir():
        return False
    spec = find_spec(top)
    places = (spec.submodule_search_locations or [str(spec.origin)]) if spec else []
    return any(Path(place).parent == folder for place in places)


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
    """As `_parse`, which would take a third of every plan's time. So its answer is kept beside
    the file's bytecode, for as long as the file's content is the same."""
    source, memo = path.read_bytes(), Path(cache_from_source(path)).with_suffix(".fingerprint")
    key = hashlib.sha256(package.encode() + source).hexdigest()
    with suppress(OSError, ValueError):
        kept_key, code, imports = json.loads(memo.read_bytes())
        if kept_key == key:
            return code, imports
    code, imports = _parse(source, package)
    if not sys.dont_write_bytecode:
        with suppress(OSError):
            memo.parent.mkdir(exist_ok=True)
            memo.write_text(json.dumps([key, code, imports]), "ascii")
    return code, imports


def _parse(source: bytes, package: str) -> tuple[str, list[str]]:
    """A file's code without comments or docstrings, and the full names of what it imports."""
    tree, names = ast.parse(source), []
    for node in ast.walk(tree):
        if isinstance(node, ast.Import):
            names += [alias.name for alias in node.names]
        elif isinstance(node, ast.ImportFrom) and (package or not node.level):
            module = resolve_name("." * node.level + (node.module or ""), package)
            names += [module, *(f"{module}.{alias.name}" for alias in node.names)]
        elif isinstance(node, ast.Module | ast.ClassDef | ast.FunctionDef):
            node.body = node.body[ast.get_docstring(node) is not None :]
    return ast.unparse(tree), names
