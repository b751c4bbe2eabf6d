"""The model folder: `model.json`, weights, and copies of the encoders' files."""

import json
import os
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from crossground.encoders.catalogue import record_of
from crossground.encoders.recipe import Recipe
from crossground.errors import InputError
from crossground.runtime.precision import precision_to_repeat
from crossground.store.atomic import atomic, copy
from crossground.store.files import parse_stamp, stamp
from crossground.store.place import store_folder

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

    def recipe(self, role: str, store: Path | None = None) -> Recipe:
        files = {key: str(self.path / name) for key, name in self.notes["files"][role].items()}
        settings, device = self.notes["encoders"][role], "cpu"
        if record_of(role, settings["kind"]).network:
            from crossground.runtime.devices import choose_device  # loads torch

            device = choose_device(self.device).type
        precision = precision_to_repeat(self.notes.get("precision", {}).get(role), device)
        state = self.path / f"{role.removesuffix('s')}_encoder.safetensors"
        fitted = state if state.exists() else None
        return Recipe(role, settings, store or store_folder(), files, device, precision, fitted)

    def image_path(self, stored: str) -> str:
        """A gallery image that moved with this folder, or else the one that it left behind."""
        places = [self.path.resolve() / stored, Path(self.notes.get("origin", ""), stored)]
        found = [os.path.normpath(place) for place in places]
        return next(filter(os.path.exists, found), found[-1])
