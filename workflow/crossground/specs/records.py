"""Reads a part's record from its file without importing the file.

A part's module imports torch or scikit-learn, which take seconds and may live in another conda
environment. So only the statements that the record depends on are run.
"""

import ast
from dataclasses import replace
from functools import cache
from pathlib import Path
from typing import Any

from crossground.specs.parts import Part


@cache
def read_record(path: Path, module: str, name: str = "PART") -> Part | None:
    """The record that `module`, whose source is at `path`, assigns to `name`; None for none."""
    source = path.read_bytes()
    if name.encode() not in source:
        return None
    wanted, kept = {name}, list[ast.stmt]()
    for statement in reversed(ast.parse(source, path).body):
        if _defined_by(statement) & wanted:
            kept.insert(0, statement)
            wanted |= {node.id for node in ast.walk(statement) if isinstance(node, ast.Name)}
    names: dict[str, Any] = {"__name__": module, "__package__": module.rpartition(".")[0]}
    exec(compile(ast.Module(kept, []), path, "exec"), names)
    return replace(record, module=module) if isinstance(record := names.get(name), Part) else None


def _defined_by(statement: ast.stmt) -> set[str]:
    if isinstance(statement, ast.Import | ast.ImportFrom):
        return {own.asname or own.name.partition(".")[0] for own in statement.names}
    if isinstance(statement, ast.ClassDef | ast.FunctionDef):
        return {statement.name}
    named = (node for node in ast.walk(statement) if isinstance(node, ast.Name))
    return {node.id for node in named if isinstance(node.ctx, ast.Store)}
