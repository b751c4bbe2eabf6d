"""Writes the model folders."""

from collections.abc import Sequence
from functools import reduce
from operator import add
from pathlib import Path

import pandas as pd
import pyarrow as pa

from crossground.encoders.recipe import Recipe
from crossground.localization.evaluation.diagnostics import best_stage
from crossground.retrieval.collection import MODALITIES
from crossground.retrieval.evaluation.choice import candidates
from crossground.retrieval.loading import SampleFiles, load_collection
from crossground.serving.folder import new_folder
from crossground.specs.experiments import STAGES
from crossground.store.arrays import array_notes, write_arrays
from crossground.store.atomic import copy
from crossground.store.paths import from_project
from crossground.store.tables import read_table, write_table

GALLERY = pa.schema(
    dict.fromkeys(("modality", "id", "label", "content", "row_id", "columns", "split"), pa.string())
)


def export_retrieval(
    target: str, files: SampleFiles, encoders: Sequence[Recipe], matchers: Sequence[str]
) -> None:
    """The ranking that validation chose, the other matchers, and the data to search."""
    fitted = {Path(path).stem: array_notes(path) for path in matchers}
    found, number = candidates(fitted.values())
    chosen = found[number]
    best = matchers[list(fitted).index(chosen.matcher)]
    notes = {
        "matcher": chosen.matcher,
        "reranker": chosen.reranker,
        "reranker_settings": fitted[chosen.matcher]["rerankers"].get(chosen.reranker, {}),
        "all_data": True,
        "origin": str(Path(target).resolve()),
        "precision": _precisions(images=files.image_vectors[0], texts=files.text_vectors[0]),
    }
    with new_folder(target, "retrieval", encoders, **notes) as folder:
        for path in matchers:
            copy(
                path,
                folder / ("matcher.safetensors" if path == best else f"matchers/{Path(path).name}"),
            )
        contents = _contents(files, target)
        for name, splits in (("gallery", ["test"]), ("rest", ["train", "val"])):
            parts = [load_collection(files, split) for split in splits]
            samples = {m: reduce(add, (part.samples(m) for part in parts)) for m in MODALITIES}
            rows = [
                contents[m].loc[part.samples(m).ids].reset_index().assign(split=split)
                for m in MODALITIES
                for split, part in zip(splits, parts, strict=True)
            ]
            write_table(folder / f"{name}.parquet", pd.concat(rows), GALLERY)
            write_arrays(
                folder / f"{name}.safetensors", {m: own.vectors for m, own in samples.items()}
            )


def _contents(files: SampleFiles, target: str) -> dict[str, pd.DataFrame]:
    """Each modality's rows of a gallery, by id. An image has the cells of its first row."""
    images, texts = read_table(files.images), read_table(files.texts)
    first_rows = texts.drop_duplicates("image_id").set_index("image_id")[["row_id", "columns"]]
    images = images.join(first_rows, on="id")
    paths = [from_project(path, target) for path in images["path"]]
    return {
        "images": images.assign(modality="images", content=paths).set_index("id"),
        "texts": texts.assign(modality="texts", content=texts["text"]).set_index("id"),
    }


def export_localization(
    target: str,
    encoders: Sequence[Recipe],
    stages: Sequence[str],
    phrase_finder: str,
    regions: str,
    phrase_vectors: str,
) -> None:
    """`regions` and `phrase_vectors` are outputs of the encoders, and name their precision."""
    precision = _precisions(regions=regions, phrases=phrase_vectors)
    best = best_stage(list(map(array_notes, stages)))
    with new_folder(
        target, "localization", encoders, precision=precision, stage=STAGES[best]
    ) as folder:
        copy(stages[best], folder / "localizer.safetensors")
        copy(phrase_finder, folder / "phrase_finder.safetensors")


def export_detector(target: str, encoders: Sequence[Recipe], detector: str, regions: str) -> None:
    precision = _precisions(regions=regions) | {"phrases": array_notes(detector)["precision"]}
    with new_folder(target, "localization", encoders, precision=precision, detects=True) as folder:
        copy(detector, folder / "detector.safetensors")


def _precisions(**shards: str | Path) -> dict[str, str | None]:
    return {role: array_notes(path)["provenance"].get("precision") for role, path in shards.items()}
