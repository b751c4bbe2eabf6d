"""What each precision costs in accuracy, on data that no test figure of the first seed comes from.

Run it from the checkout after the subset preset. Retrieval uses the first seed's training split of
PASCAL-50S, and localization the validation images of Flickr30K.
"""

import io
import tempfile
from collections.abc import Iterator
from contextlib import redirect_stdout
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import typer

from crossground import average_precision
from crossground.data.schemas import IMAGES
from crossground.encoders import stored
from crossground.encoders.phrase_extraction import write_phrase_vectors
from crossground.encoders.recipe import Recipe
from crossground.encoders.scene_inputs import with_boxes, write_region_shard
from crossground.localization.examples import Examples, SceneFiles
from crossground.localization.inference import accuracies
from crossground.localization.models.base import load_localizer
from crossground.pipeline.plans.sources import Sources
from crossground.retrieval.collection import Collection
from crossground.retrieval.evaluation.tuning import tune
from crossground.runtime.process import keep_freed_memory, limit_threads
from crossground.specs.catalogue import find_part
from crossground.specs.loading import load_config
from crossground.specs.parts import Role
from crossground.store.shards import Shards
from crossground.store.tables import read_table, write_table

BATCH = 4
PRECISIONS = {"classic": ["float32", "bfloat16"], "modern": ["float32", "bfloat16", "int8"]}
Scores = Iterator[tuple[str, float]]


def recipe(features: str, role: Role, precision: str, fitted: Path | None = None) -> Recipe:
    sources = Sources(load_config({}))
    settings = sources.config.features[features].encoders()[role]
    return Recipe(role, settings, sources.store, sources.assets(settings), "cpu", precision, fitted)


def retrieval(run: Path, features: str, precision: str, share: float) -> Scores:
    images, texts, split = (
        read_table(run / f"data/pascal50s/raw/{name}.parquet")
        for name in ("images", "texts", "split-0")
    )
    images = images[images["id"].isin(split.query("split == 'train'")["id"])]
    images = images.sample(frac=share, random_state=0)
    texts = texts[texts["primary"]].set_index("image_id").loc[images["id"]]
    labels = images["label"].factorize()[0]
    x = stored.image_vectors(recipe(features, "images", precision), list(images["path"]), BATCH)
    if features == "classic":
        y = Shards([run / "features/pascal50s/classic/topics/texts-0.safetensors"]).matrix(
            texts["id"]
        )
    else:
        y = stored.text_vectors(recipe(features, "texts", precision), list(texts["text"]))
        both, partners = (x @ y.T, y @ x.T), np.arange(len(x))
        yield (
            "zero-shot mAP",
            np.mean([average_precision(scores, labels, labels) for scores in both]),
        )
        yield "zero-shot Recall@1", np.mean([scores.argmax(axis=1) == partners for scores in both])
    part = find_part("matchers", "c3a" if features == "classic" else "posterior")
    with redirect_stdout(io.StringIO()):
        score = tune(
            part.load(), Collection.from_arrays(x, y, labels, None), part.settings(), 3, 0
        ).score.map
    yield f"{part.label}, cross-validated mAP", score


def localization(run: Path, features: str, precision: str, share: float) -> Scores:
    made, data = run / f"features/flickr30k/{features}", run / "data/flickr30k"
    files: dict[str, Any] = {n: data / f"{n}.parquet" for n in ("images", "phrases", "relations")}
    images = read_table(files["images"]).query("split == 'val'").sample(frac=share, random_state=0)
    sentences = read_table(data / "sentences.parquet")
    proposals = Shards(made.glob("proposals/*.safetensors")) if features == "classic" else None
    pictures = list(with_boxes(images, read_table(files["phrases"]), proposals))
    places = stored.region_places(recipe(features, "regions", precision), pictures, BATCH)
    with tempfile.TemporaryDirectory() as folder:
        files |= {"regions": [Path(folder, "regions")], "phrase_vectors": Path(folder, "phrases")}
        write_table(path := Path(folder, "images"), images, IMAGES)
        files["images"] = path
        write_region_shard(files["regions"][0], images, pictures, places)
        write_phrase_vectors(
            files["phrase_vectors"],
            recipe(features, "phrases", precision, made / "phrase_encoder.safetensors"),
            sentences[sentences["image_id"].isin(images["image_id"])],
        )
        examples = Examples(SceneFiles(**files), "val")
        if features == "modern":
            yield "zero-shot localization", accuracies(None, examples, [0])[0]
        model = load_localizer(
            run / f"localization/flickr30k/{features}/structured-main.safetensors"
        )
        yield "structured localization", accuracies(model, examples, [model.relation_weight])[0]


def main(run: Path = Path("results/subset"), share: float = 1.0) -> None:
    """--share takes a part of the images, for a quicker and noisier answer."""
    limit_threads(1)
    keep_freed_memory()
    rows = [
        {"features": features, "measure": name, "precision": precision, "value": 100 * value}
        for features, precisions in PRECISIONS.items()
        for precision in precisions
        for track in (retrieval, localization)
        for name, value in track(run, features, precision, share)
    ]
    table = pd.DataFrame(rows).pivot_table("value", ["features", "measure"], "precision")
    print(table.round(2).to_string())


if __name__ == "__main__":
    typer.run(main)
