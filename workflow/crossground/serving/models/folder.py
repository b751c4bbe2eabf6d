"""The model folder: `model.json`, weights, and copies of the encoders' files."""

from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from crossground.encoders.recipe import Recipe
from crossground.errors import InputError
from crossground.runtime.hardware import device_named
from crossground.runtime.precision import precision_to_repeat
from crossground.serving.models.folder_checks import check_files, fitted_name, naming
from crossground.specs.catalogue import find_part, list_parts
from crossground.specs.parts import Role, Track
from crossground.specs.settings import unknown
from crossground.store.arrays import read_arrays
from crossground.store.place import store_folder
from crossground.store.stamps import parse_stamp

if TYPE_CHECKING:
    from crossground.retrieval.collection import Collection
    from crossground.retrieval.matchers.base import Matcher

DESCRIPTION = "model.json"
STORED_KINDS = {"siglip": "dual"}  # what earlier releases wrote, and the part's name today


class ModelFolder:
    """A folder that a run exported for `task`. Its files are checked as it is opened."""

    def __init__(self, path: str | Path, task: Track, device: str) -> None:
        self.path, self.device = Path(path), device
        description = self.path / DESCRIPTION
        if not description.is_file():
            raise InputError(
                f"{path}: not a model folder, as it has no {DESCRIPTION}; "
                f"a run exports them to results/<name>/models/{task}/"
            )
        with naming(description):
            self.notes = parse_stamp(description, description.read_bytes())
            if self.notes["task"] != task:
                raise InputError(
                    f"{path}: is a {self.notes['task']} model; this needs a {task} model"
                )
            for settings in self.notes["encoders"].values():
                settings["kind"] = STORED_KINDS.get(settings["kind"], settings["kind"])
            check_files(self.path, self.notes)

    def recipe(self, role: Role, store: Path | None = None) -> Recipe:
        with naming(self.path / DESCRIPTION):
            files = {key: str(self.path / name) for key, name in self.notes["files"][role].items()}
            stored = self.notes["encoders"][role]
            part = find_part(role, stored["kind"])
            settings = part.settings.model_validate({**part.implied, **stored})
        store = store or store_folder()
        device = device_named(self.device, store) if part.network else "cpu"
        precision = precision_to_repeat(self.notes.get("precision", {}).get(role), device)
        state = self.path / fitted_name(role)
        fitted = state if state.exists() else None
        return Recipe(role, settings, store, files, device, precision, fitted)

    def matcher(self, name: str | None) -> tuple[str, "Matcher"]:
        """Loads a matcher, and gives its name. By default it is the one that validation chose."""
        from crossground.retrieval.matchers.base import load_matcher

        held = self._matchers()
        if (name := name or self.notes["matcher"]) not in held:
            raise InputError(f"{self.path}: {unknown('matcher', name, held)}")
        return name, load_matcher(held[name])

    def _matchers(self) -> dict[str, Path]:
        """The matchers' files by name. A user's file that lies among them is left out."""
        listed = self.notes.get("contents")
        held = {
            path.stem: path
            for path in sorted(self.path.glob("matchers/*.safetensors"))
            if listed is None or f"matchers/{path.name}" in listed
        }
        return held | {self.notes["matcher"]: self.path / "matcher.safetensors"}

    def training(self) -> "Collection":
        """The training split, without its labels or pairs."""
        from crossground.retrieval.collection import MODALITIES, Collection

        images, texts = (
            vectors[[row.get("split") == "train" for row in rows]]
            for rows, vectors in (self.gallery(modality, True) for modality in MODALITIES)
        )
        return Collection.from_arrays(images, texts, None, np.zeros(len(texts), int))

    def has_plain_matcher(self) -> bool:
        held = self._matchers()
        return any(part.plain for name, part in list_parts("matchers").items() if name in held)

    def has_all_data(self) -> bool:
        return bool(self.notes.get("all_data"))

    def gallery(self, modality: str, whole: bool) -> tuple[list[dict[str, Any]], np.ndarray]:
        """The rows and vectors of the test split, and with `whole` of all the other samples too."""
        from crossground.store.tables import read_table  # loads pandas

        if whole and not self.has_all_data():
            raise InputError(f"{self.path}: holds only its test split; run again to export it all")
        rows, vectors = [], []
        for name in ("gallery", "rest")[: 1 + whole]:
            table = read_table(self.path / f"{name}.parquet").query("modality == @modality")
            rows += table.astype(object).where(table.notna(), None).to_dict("records")
            vectors.append(read_arrays(self.path / f"{name}.safetensors")[0][modality])
        return rows, np.vstack(vectors)
