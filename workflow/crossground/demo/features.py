"""Generated features for generated scenes, to train a localizer without any encoder."""

from pathlib import Path

import numpy as np

from crossground.data.boxes import enclose
from crossground.data.tables import LocalizationTables, phrase_ids
from crossground.localization.examples import SceneFiles
from crossground.localization.language.relations import RELATIONS, relation_table
from crossground.store.shards import write_shard
from crossground.store.tables import write_table

NOISE = 0.05


def write_scene_features(
    tables: LocalizationTables, folder: Path, phrase_width: int = 16, region_width: int = 16
) -> SceneFiles:
    """Writes the files that `Examples` reads. A phrase and its box share a noisy code for the noun.

    The phrase's code is reversed, so that nothing matches before training.
    """
    rng = np.random.default_rng(0)
    images, phrases = folder / "images", folder / "phrases"
    tables.write(images, folder / "sentences", phrases, folder / "corpus")
    files = SceneFiles(
        images, phrases, folder / "relations", [folder / "regions"], folder / "vectors"
    )
    write_table(files.relations, relation_table(tables.sentences), RELATIONS)
    nouns = tables.phrases["text"].str.split().str[-1].factorize()[0]
    noisy = np.eye(phrase_width)[nouns, ::-1] + rng.normal(0, NOISE, (len(nouns), phrase_width))
    ids = phrase_ids(tables.phrases)
    write_shard(files.phrase_vectors, ids, {"vectors": noisy.astype(np.float32)}, by_text=False)
    codes, blank = np.eye(region_width)[nouns], np.zeros(region_width)
    rows, counts = [], []
    for _, of_image in tables.phrases.groupby("image_id"):
        true = {tuple(enclose(boxes)): codes[n] for n, boxes in of_image["boxes"].items() if boxes}
        clutter = np.sort(rng.integers(120, size=(10 - len(true), 2, 2)), axis=1).reshape(-1, 4)
        proposed = [*true.items(), *((box, blank) for box in clutter), ((0, 0, 159, 119), blank)]
        proposed = [proposed[n] for n in rng.permutation(len(proposed))]  # else ties would be right
        rows += [(*row, False) for row in proposed] + [(*row, True) for row in true.items()]
        counts.append(len(proposed) + len(true))
    boxes, vectors, annotated = map(np.array, zip(*rows, strict=True))
    vectors = vectors + rng.normal(0, NOISE, vectors.shape)
    arrays = {"boxes": boxes, "vectors": vectors.astype(np.float32), "annotated": annotated}
    write_shard(files.regions[0], list(tables.images["image_id"]), arrays, counts)
    return files
