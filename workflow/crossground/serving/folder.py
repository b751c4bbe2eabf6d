"""The model folder: `model.json`, weights, and copies of the encoders' files."""

import json
import os
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from crossground.encoders.recipe import Recipe
from crossground.errors import InputError
from crossground.runtime.precision import precision_to_repeat
from crossground.specs.catalogue import find_part
from crossground.specs.parts import Role, Track
from crossground.store.atomic import atomic, copy
from crossground.store.place import store_folder
from crossground.store.stamps import parse_stamp, stamp

DESCRIPTION = "model.json"


@contextmanager
def new_folder(
    target: str | Path, task: Track, encoders: Sequence[Recipe], **notes: Any
) -> Iterator[Path]:
    """Yields the folder, with the encoders' files and what they learned copied into it."""
    with atomic(target) as folder:
        folder.mkdir()
        copies: dict[str, str] = {}  # two encoders may share one model
        for recipe in encoders:
            for source in recipe.files.values():
                if source not in copies:
                    copies[source] = f"encoders/{len(copies)}-{Path(source).name}"
                    copy(source, folder / copies[source])
            if recipe.fitted:
                copy(recipe.fitted, folder / _fitted_name(recipe.role))
        description = stamp(
            task=task,
            encoders={own.role: own.settings.as_dict() for own in encoders},
            files={
                own.role: {k: copies[path] for k, path in own.files.items()} for own in encoders
            },
            **notes,
        )
        (folder / DESCRIPTION).write_text(json.dumps(json.loads(description), indent=2), "utf-8")
        yield folder


def _fitted_name(role: Role) -> str:
    return f"{role.removesuffix('s')}_encoder.safetensors"


class ModelFolder:
    def __init__(self, path: str | Path, task: Track, device: str) -> None:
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

    def recipe(self, role: Role, store: Path | None = None) -> Recipe:
        files = {key: str(self.path / name) for key, name in self.notes["files"][role].items()}
        stored, device = self.notes["encoders"][role], "cpu"
        part = find_part(role, stored["kind"])
        settings = part.settings.model_validate({**part.implied, **stored})
        if part.network:
            from crossground.runtime.devices import choose_device  # loads torch

            device = choose_device(self.device).type
        precision = precision_to_repeat(self.notes.get("precision", {}).get(role), device)
        state = self.path / _fitted_name(role)
        fitted = state if state.exists() else None
        return Recipe(role, settings, store or store_folder(), files, device, precision, fitted)

    def image_path(self, stored: str) -> str:
        """A gallery image that moved with this folder, or else the one that it left behind."""
        places = [self.path.resolve() / stored, Path(self.notes.get("origin", ""), stored)]
        found = [os.path.normpath(place) for place in places]
        return next(filter(os.path.exists, found), found[-1])
