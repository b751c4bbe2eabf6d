"""Describes the config, as `crossground config` does."""

from typing import Any

from crossground.specs.config import Config
from crossground.specs.manual import reference


def config_reference() -> str:
    """Returns every key of the config and every installed part, as Markdown.

    Example:
        Path("keys.md").write_text(config_reference(), encoding="utf-8")
    """
    return reference().strip()


def config_schema() -> dict[str, Any]:
    """Returns the JSON Schema of a config that has been merged over the defaults.

    Example:
        top_level_keys = list(config_schema()["properties"])
    """
    return Config.model_json_schema()
