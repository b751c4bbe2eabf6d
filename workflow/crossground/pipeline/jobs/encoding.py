"""What the encoding rules' scripts share."""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import pandas as pd

from crossground.encoders.recipe import Recipe
from crossground.pipeline.jobs.job import device_of
from crossground.pipeline.reruns.watch import watch
from crossground.runtime.process import keep_freed_memory
from crossground.specs.catalogue import parse_settings
from crossground.specs.parts import Role
from crossground.store.paths import from_project
from crossground.store.place import store_folder
from crossground.store.shards import Place, loss_mark, shard_slice
from crossground.store.stamps import provenance


@contextmanager
def recipe_for(rule: Any, role: Role, fitted: str | None = None) -> Iterator[Recipe]:
    """The rule's encoder, with its staged files. The log ends with what it encoded and reused."""
    settings = parse_settings(role, rule.params.settings)
    files = {key: str(path) for key, path in rule.input.items() if key in settings.needs()}
    store, precision = store_folder(rule.config["feature_store"]), rule.config["precision"]
    recipe = Recipe(role, settings, store, files, device_of(rule), precision, fitted, lasting=True)
    provenance["precision"] = recipe.precision
    provenance["model_revisions"] = {
        key: revision.read_text(encoding="utf-8").strip()
        for key, path in files.items()
        if (revision := Path(path, "REVISION")).is_file()
    }
    if recipe.record.network and recipe.device == "cpu":
        keep_freed_memory()
    yield recipe
    print(recipe.tally())


def exported_encoders(rule: Any) -> list[Recipe]:
    """The inputs `<role>_<setting>` are their files, and `<role>_fitted` what they learned."""
    recipes, inputs = [], dict(rule.input.items())
    for role, given in rule.params.encoders.items():
        settings = parse_settings(role, given)
        files = {key: path for key in settings.needs() if (path := inputs.get(f"{role}_{key}"))}
        fitted = next(iter(inputs.get(f"{role}_fitted", [])), None)
        recipes.append(Recipe(role, settings, store_folder(), files, fitted=fitted))
    return recipes


def rows_for(rule: Any, table: pd.DataFrame) -> pd.DataFrame:
    """The rows that belong to the rule's shard."""
    return table.iloc[shard_slice(len(table), int(rule.wildcards.shard), rule.params.shards)]


def rows_ahead(rule: Any, table: pd.DataFrame) -> pd.DataFrame:
    """All shards' rows, if their jobs would only queue for this GPU and load the model again."""
    return table if rule.resources.get("every_shard") else table[:0]


def watch_packs(rule: Any, recipe: Recipe, places: Iterable[Place]) -> None:
    """The job's output points into these packs, so it must run again if one is lost."""
    packs = [from_project(pack) for pack in {place.pack for place in places}]
    packs.append(str(loss_mark(rule.output[0])))
    watch(rule.output[0], rule.params.packs, packs, recipe.store, by_content=False)
