"""Writes the model folders."""

from collections.abc import Sequence
from pathlib import Path

from crossground.encoders.recipe import Recipe
from crossground.localization.evaluation.diagnostics import best_stage
from crossground.retrieval.evaluation.choice import candidates
from crossground.retrieval.loading import SampleFiles
from crossground.serving.models.folder_writing import new_folder
from crossground.serving.models.gallery_export import write_galleries
from crossground.serving.models.run_data import way_to_run
from crossground.specs.experiments import STAGES
from crossground.store.arrays import array_notes
from crossground.store.atomic import copy


def export_retrieval(
    target: Path,
    files: SampleFiles,
    encoders: Sequence[Recipe],
    matchers: Sequence[str],
    used: Sequence[str] = (),
    asked: Sequence[str] = (),
) -> None:
    """Writes the ranking that validation chose, the other matchers, and the data to search.

    Of a table's columns it holds those that the run `used`, and those that the config `asked` for.
    """
    fitted = {Path(path).stem: array_notes(path) for path in matchers}
    found, number = candidates(fitted.values())
    chosen = found[number]
    best = matchers[list(fitted).index(chosen.matcher)]
    notes = {
        "matcher": chosen.matcher,
        "reranker": chosen.reranker,
        "reranker_settings": fitted[chosen.matcher]["rerankers"].get(chosen.reranker, {}),
        "all_data": True,
        "run": way_to_run(target, files.images, files.texts),
        "precision": _precisions(images=files.image_vectors[0], texts=files.text_vectors[0]),
    }
    with new_folder(target, "retrieval", encoders, **notes) as folder:
        for path in matchers:
            copy(
                path,
                folder / ("matcher.safetensors" if path == best else f"matchers/{Path(path).name}"),
            )
        write_galleries(folder, files, used, asked)


def export_localization(
    target: Path,
    encoders: Sequence[Recipe],
    stages: Sequence[str],
    phrase_finder: str,
    regions: str,
    phrase_vectors: str,
) -> None:
    """Writes the stage that validation chose, with its encoders and the phrase finder.

    `regions` and `phrase_vectors` are outputs of the encoders, and name their precision.
    """
    precision = _precisions(regions=regions, phrases=phrase_vectors)
    best = best_stage(list(map(array_notes, stages)))
    with new_folder(
        target, "localization", encoders, precision=precision, stage=STAGES[best]
    ) as folder:
        copy(stages[best], folder / "localizer.safetensors")
        copy(phrase_finder, folder / "phrase_finder.safetensors")


def export_detector(target: Path, encoders: Sequence[Recipe], detector: str, regions: str) -> None:
    precision = _precisions(regions=regions) | {"phrases": array_notes(detector)["precision"]}
    with new_folder(target, "localization", encoders, precision=precision, detects=True) as folder:
        copy(detector, folder / "detector.safetensors")


def _precisions(**shards: str | Path) -> dict[str, str | None]:
    return {role: array_notes(path)["provenance"].get("precision") for role, path in shards.items()}
