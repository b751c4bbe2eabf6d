"""Writes the model folders."""

from collections.abc import Sequence
from pathlib import Path

import pandas as pd
import pyarrow as pa

from crossground.encoders.recipe import Recipe
from crossground.retrieval.collection import MODALITIES
from crossground.retrieval.loading import SampleFiles, load_collection
from crossground.serving.folder import new_folder
from crossground.store.arrays import array_notes, write_arrays
from crossground.store.atomic import copy
from crossground.store.paths import from_project
from crossground.store.tables import read_table, write_table

GALLERY = pa.schema(dict.fromkeys(("modality", "id", "label", "content"), pa.string()))


def export_retrieval(
    target: str, files: SampleFiles, encoders: Sequence[Recipe], matchers: Sequence[str]
) -> None:
    """The matcher with the best cross-validated mAP, and the test split as the gallery."""
    best = max(matchers, key=lambda path: array_notes(path)["cross_validated_map"])
    test, rows = load_collection(files, "test"), []
    for modality, column in zip(MODALITIES, ("path", "text"), strict=True):
        table = read_table(getattr(files, modality)).set_index("id")
        own = table.loc[test.samples(modality).ids].reset_index()
        contents = (
            own[column] if column == "text" else [from_project(p, target) for p in own[column]]
        )
        rows.append(own.assign(modality=modality, content=contents))
    notes = {
        "matcher": Path(best).stem,
        "origin": str(Path(target).resolve()),
        "precision": _precisions(images=files.image_vectors[0], texts=files.text_vectors[0]),
    }
    with new_folder(target, "retrieval", encoders, **notes) as folder:
        copy(best, folder / "matcher.safetensors")
        write_table(folder / "gallery.parquet", pd.concat(rows), GALLERY)
        write_arrays(
            folder / "gallery.safetensors", {m: test.samples(m).vectors for m in MODALITIES}
        )


def export_localization(
    target: str,
    encoders: Sequence[Recipe],
    localizer: str,
    phrase_finder: str,
    regions: str,
    phrase_vectors: str,
) -> None:
    """`regions` and `phrase_vectors` are outputs of the encoders, and name their precision."""
    precision = _precisions(regions=regions, phrases=phrase_vectors)
    with new_folder(target, "localization", encoders, precision=precision) as folder:
        copy(localizer, folder / "localizer.safetensors")
        copy(phrase_finder, folder / "phrase_finder.safetensors")


def _precisions(**shards: str | Path) -> dict[str, str | None]:
    return {role: array_notes(path)["provenance"].get("precision") for role, path in shards.items()}
