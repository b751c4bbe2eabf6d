"""What the encoding rules' scripts share."""

from pathlib import Path
from typing import Any

import pandas as pd

from crossground.encoders.protocols import create_encoder
from crossground.shards import shard_slice
from crossground.storage import provenance


def encoder_for(rule: Any, role: str, device: str = "cpu") -> Any:
    """The rule's encoder, with its staged files in place of the names in the config."""
    settings = rule.params.settings
    files = {key: path for key, path in rule.input.items() if key in settings}
    provenance["model_revisions"] = {
        key: revision.read_text(encoding="utf-8").strip()
        for key, path in files.items()
        if (revision := Path(path, "REVISION")).is_file()
    }
    return create_encoder(role, settings | files, device)


def rows_for(rule: Any, table: pd.DataFrame) -> pd.DataFrame:
    """The rows that belong to the rule's shard."""
    return table.iloc[shard_slice(len(table), int(rule.wildcards.shard), rule.params.shards)]
