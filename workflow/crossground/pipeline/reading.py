"""What the reading rules' scripts share."""

from pathlib import Path
from typing import Any

from crossground.data.files import Files
from crossground.data.reading import read_dataset
from crossground.pipeline.job import is_generated
from crossground.pipeline.layout import Layout
from crossground.pipeline.watch import watch
from crossground.specs.catalogue import parse_settings
from crossground.specs.parts import Form
from crossground.store.place import store_folder


def read_and_watch(rule: Any, form: Form = "raw") -> Any:
    """Reads the rule's data set. The job runs again when a user's file that it read changes."""
    files, config = Files(rule.input), rule.config
    tables = read_dataset(files, parse_settings("formats", rule.params.settings), form)
    paths = Layout(config["name"], config["resources_dir"], is_generated(rule))
    used = {*files.used, *map(Path, tables.images["path"].dropna())}
    own = [path for path in used if not paths.is_made(path)]
    watch(
        rule.output.images,
        rule.params.used,
        own,
        store_folder(config["feature_store"]),
        by_content=True,
    )
    return tables
