"""What the reading rules' scripts share."""

from pathlib import Path
from typing import Any

from crossground.data.files import Files
from crossground.data.reading import read_files
from crossground.pipeline.sources import Sources
from crossground.pipeline.watch import watch


def read_and_watch(rule: Any, form: str = "raw") -> Any:
    """Reads the rule's data set. The job runs again when a user's file that it read changes."""
    files, sources = Files(rule.input), Sources(rule.config)
    tables = read_files(files, rule.params.settings, form)
    used = {*files.used, *map(Path, tables.images["path"].dropna())}
    own = [path for path in used if not sources.is_made(path)]
    watch(rule.output.images, rule.params.used, own, sources.store, by_content=True)
    return tables
