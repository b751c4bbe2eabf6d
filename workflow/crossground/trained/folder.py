"""The model folder: `model.json`, weights, and copies of the encoders' files."""

import json
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from crossground.atomic import atomic, copy
from crossground.encoders.protocols import create_encoder
from crossground.errors import InputError
from crossground.storage import parse_stamp, stamp

DESCRIPTION = "model.json"


@contextmanager
def new_folder(
    target: str | Path,
    task: str,
    encoders: Mapping[str, Any],
    files: Mapping[str, Any],
    **notes: Any,
) -> Iterator[Path]:
    """`files` has `<role>_<setting>` for each encoder setting that names a file or folder."""
    with atomic(target) as folder:
        folder.mkdir()
        copies: dict[str, str] = {}  # two encoders may share one model
        own: dict[str, dict[str, str]] = {role: {} for role in encoders}
        for role, settings in encoders.items():
            for key in settings:
                if source := files.get(f"{role}_{key}"):
                    if source not in copies:
                        copies[source] = f"encoders/{len(copies)}-{Path(source).name}"
                        copy(source, folder / copies[source])
                    own[role][key] = copies[source]
        description = stamp(task=task, encoders=encoders, files=own, **notes)
        (folder / DESCRIPTION).write_text(json.dumps(json.loads(description), indent=2), "utf-8")
        yield folder


class ModelFolder:
    def __init__(self, path: str | Path, task: str, device: str) -> None:
        self.path, self.device = Path(path), device
        description = self.path / DESCRIPTION
        try:
            self.notes = parse_stamp(description, description.read_text(encoding="utf-8"))
        except (OSError, json.JSONDecodeError, KeyError):
            raise InputError(
                f"{path}: not a model folder; a run exports them to results/<name>/models/{task}/"
            ) from None
        if self.notes["task"] != task:
            raise InputError(f"{path}: is a {self.notes['task']} model; this needs a {task} model")

    def encoder(self, role: str) -> Any:
        """None if the model has no encoder in this role."""
        if role not in self.notes["encoders"]:
            return None
        files = {key: str(self.path / name) for key, name in self.notes["files"][role].items()}
        return create_encoder(role, self.notes["encoders"][role] | files, self.device)
