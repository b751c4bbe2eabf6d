"""Merges a user's config over the defaults and checks it."""

import difflib
import json
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

import jsonschema
import yaml

from crossground.errors import Faults, InputError
from crossground.pipeline.experiments import check_experiments
from crossground.specs.home import HOME


def load_config(given: Mapping[str, Any]) -> dict[str, Any]:
    defaults = read_config(HOME / "config" / "config.yaml")
    schema = read_config(HOME / "workflow" / "schemas" / "config.schema.yaml")
    config, faults = merge(defaults, given), Faults("The config")
    for error in jsonschema.Draft202012Validator(schema).iter_errors(config):
        for cause in _explain(error):
            faults.add(".".join(map(str, error.absolute_path)) or "top level", cause)
    faults.raise_any()
    check_experiments(config, faults)
    _check_ablations(config, schema, faults)
    faults.raise_any()
    return config


def merge(base: Mapping[str, Any], changes: Mapping[str, Any]) -> dict[str, Any]:
    """Mappings merge and all else is replaced. So is a part whose `kind` or `format` changes."""
    if any(base.get(key, changes.get(key)) != changes.get(key, base.get(key)) for key in _SWITCHES):
        base = {}
    merged = dict(base)
    for key, value in changes.items():
        if isinstance(value, Mapping):
            old = merged.get(key)
            value = merge(old if isinstance(old, Mapping) else {}, value)
        merged[key] = _plain(value)
    return merged


_SWITCHES = ("kind", "format")


def _plain(value: Any) -> Any:
    """Snakemake reads JSON into OrderedDicts, which print and compare as other settings."""
    if isinstance(value, Mapping):
        return {key: _plain(own) for key, own in value.items()}
    return list(map(_plain, value)) if isinstance(value, list) else value


def _check_ablations(config: dict[str, Any], schema: dict[str, Any], faults: Faults) -> None:
    """An ablation must leave a valid localizer, and shares the main one's CCA."""
    rules = schema["properties"]["features"]["additionalProperties"]["properties"]["localizer"]
    for features, ablations in config["localization"]["ablations"].items():
        where = f"localization.ablations.{features}"
        if not (localizer := config["features"].get(features, {}).get("localizer")):
            faults.add(where, f"'{features}' has no localizer in features")
            continue
        for name, changes in (ablations or {}).items():
            for key in changes.keys() & {"kind", "embedding", "ridge"}:
                faults.add(f"{where}.{name}", f"'{key}' needs a feature set of its own")
            for error in jsonschema.Draft202012Validator(rules).iter_errors(localizer | changes):
                for cause in _explain(error):
                    faults.add(f"{where}.{name}", cause)


def read_config(path: Path) -> dict[str, Any]:
    try:
        # YAML would read JSON's 1e-05 as text.
        content = (json.loads if path.suffix == ".json" else yaml.safe_load)(path.read_bytes())
    except (OSError, ValueError, yaml.YAMLError) as error:
        raise InputError(f"{path}: not a readable config ({error})") from None
    if not isinstance(content, dict):
        raise InputError(f"{path}: a config is a mapping of keys to values")
    return content


def _explain(error: jsonschema.ValidationError) -> Iterator[str]:
    schema: Any = error.schema
    value: Any = error.instance
    if error.validator == "additionalProperties":
        for key in value:
            if key not in schema["properties"]:
                yield f"unknown key '{key}'{_suggest(key, schema['properties'])}"
    elif error.validator == "enum":
        yield f"unknown value '{value}'{_suggest(value, schema['enum'])}"
    elif error.validator == "type" and isinstance(value, str) and "number" in schema["type"]:
        yield f"'{value}' is text, not a number (YAML needs 1.0e-4 for 1e-4)"
    else:
        yield error.message


def _suggest(word: Any, known: Any) -> str:
    names = [str(name) for name in known]
    near = difflib.get_close_matches(str(word), names, n=1)
    return f"; did you mean '{near[0]}'?" if near else f"; expected one of: {', '.join(names)}"
