"""How much the labelled-gallery re-rankers owe to the query's own partner being in the gallery.

Each test query is ranked against the gallery without its partner. Nothing is refitted.
"""

from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import typer

from crossground import average_precision
from crossground.retrieval.classifiers.evidence import ClassEvidence
from crossground.retrieval.collection import DIRECTIONS
from crossground.retrieval.loading import SampleFiles, load_collection
from crossground.retrieval.matchers.base import load_matcher
from crossground.retrieval.rerankers.base import Gallery
from crossground.specs.catalogue import find_part


def main(run: Path = Path("results/subset")) -> None:
    data, features, rows = run / "data/pascal50s/raw", run / "features/pascal50s/modern", []
    for folder in sorted(run.glob("retrieval/pascal50s/modern/seed-*")):
        files: dict[str, Any] = {
            "images": data / "images.parquet",
            "texts": data / "texts.parquet",
            "split": data / f"split-{folder.name.removeprefix('seed-')}.parquet",
            "image_vectors": list(features.glob("images/*.safetensors")),
            "text_vectors": list(features.glob("texts/*.safetensors")),
        }
        training, test = (load_collection(SampleFiles(**files), part) for part in ("train", "test"))
        matcher = load_matcher(folder / "posterior.safetensors")
        evidence = ClassEvidence.load(folder / "class-evidence.safetensors")
        for direction, (asked, searched) in DIRECTIONS.items():
            queries = test.samples(asked)
            for place, group in enumerate(queries.groups):
                query = queries[place : place + 1]
                items = test.samples(searched)[test.samples(searched).groups != group]
                gallery = Gallery(items.vectors, direction, matcher, training, 0, evidence)
                similarity = gallery.similarity(query.vectors)
                for name in ("none", "label_control", "class_evidence"):
                    part = find_part("rerankers", name)
                    scores = part.load()(gallery.as_seen_by(part, items.labels)).scores(
                        query.vectors, similarity
                    )
                    found = average_precision(scores, query.labels, items.labels)[0]
                    rows.append({"reranker": name, "map": np.nan_to_num(found)})
    print(pd.DataFrame(rows).groupby("reranker").mean().round(3))


if __name__ == "__main__":
    typer.run(main)
