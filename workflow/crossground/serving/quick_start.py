"""What a dual encoder needs to answer a text at once. It is made once, in the feature store."""

import sys
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

import numpy as np

from crossground.encoders.protocols import TextEncoder
from crossground.encoders.recipe import Recipe
from crossground.serving.relevance import RIVALS
from crossground.store.arrays import read_arrays, write_arrays
from crossground.store.digests import digest
from crossground.store.locks import turn

READY = "ready.safetensors"  # written last; it has the rivals' vectors


def quick_start(recipe: Recipe) -> tuple[TextEncoder, np.ndarray]:
    """The text encoder, and the vectors of the rival words."""
    exact = replace(recipe, device="cpu", asked_precision="float32")
    place = exact.derived("quick start", rivals=digest(RIVALS))
    with suppress(Exception):  # anything missing or damaged is made again
        place.mark_used()
        return _load(exact, place.folder)
    place.create()
    with turn(place.folder / ".lock", "Waiting for another search to prepare the model"):
        with suppress(Exception):
            return _load(exact, place.folder)
        from crossground.encoders.onnx_export import export_texts

        print("Preparing the model for quick searches, once.", file=sys.stderr)
        (place.folder / READY).unlink(missing_ok=True)
        rivals = recipe.encoder.encode(RIVALS)
        del recipe.encoder  # two towers need not be held at once
        exported = export_texts(exact.encoder, exact.files["model"], place.folder)
        sizes = {own.name: own.stat().st_size for own in exported}
        with place.writing():
            write_arrays(place.folder / READY, {"rivals": rivals}, sizes=sizes)
    return _load(exact, place.folder)


def _load(exact: Recipe, folder: Path) -> tuple[TextEncoder, np.ndarray]:
    arrays, notes = read_arrays(folder / READY)
    if not notes["sizes"]:
        return exact.encoder, arrays["rivals"]
    if any((folder / name).stat().st_size != size for name, size in notes["sizes"].items()):
        raise OSError(f"{folder} is damaged")
    from crossground.encoders.onnx_texts import OnnxTexts

    return OnnxTexts(folder), arrays["rivals"]
