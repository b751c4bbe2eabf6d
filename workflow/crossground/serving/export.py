"""Writes the model folders."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

import pandas as pd
import pyarrow as pa

from crossground.retrieval.collection import MODALITIES
from crossground.retrieval.loading import load_collection
from crossground.serving.folder import new_folder
from crossground.store.atomic import copy
from crossground.store.files import array_notes, read_table, write_arrays, write_table
from crossground.store.paths import from_project

GALLERY = pa.schema(dict.fromkeys(("modality", "id", "label", "content"), pa.string()))


def export_retrieval(target: str, files: Mapping[str, Any], encoders: Mapping[str, Any]) -> None:
    """The matcher with the best cross-validated mAP, and the test split as the gallery."""
    best = max(files["matchers"], key=lambda path: array_notes(path)["cross_validated_map"])
    test, rows = load_collection(files, "test"), []
    for modality, column in zip(MODALITIES, ("path", "text"), strict=True):
        own = (
            read_table(files[modality])
            .set_index("id")
            .loc[test.samples(modality).ids]
            .reset_index()
        )
        contents = (
            own[column] if column == "text" else [from_project(p, target) for p in own[column]]
        )
        rows.append(own.assign(modality=modality, content=contents))
    notes = {
        "matcher": Path(best).stem,
        "origin": str(Path(target).resolve()),
        "precision": _precisions(images=files["image_vectors"][0], texts=files["text_vectors"][0]),
    }
    with new_folder(target, "retrieval", encoders, files, **notes) as folder:
        copy(best, folder / "matcher.safetensors")
        if files.get("text_encoder"):
            copy(files["text_encoder"], folder / "text_encoder.safetensors")
        write_table(folder / "gallery.parquet", pd.concat(rows), GALLERY)
        write_arrays(
            folder / "gallery.safetensors", {m: test.samples(m).vectors for m in MODALITIES}
        )


def export_localization(target: str, files: Mapping[str, Any], encoders: Mapping[str, Any]) -> None:
    precision = _precisions(regions=files["regions"][0], phrases=files["phrase_vectors"])
    with new_folder(target, "localization", encoders, files, precision=precision) as folder:
        for name in ("localizer", "phrase_encoder", "phrase_finder"):
            copy(files[name], folder / f"{name}.safetensors")


def _precisions(**shards: str) -> dict[str, str | None]:
    return {role: array_notes(path)["provenance"].get("precision") for role, path in shards.items()}
