"""Writes the whole generated corpus, laid out as the downloads are."""

from pathlib import Path

import numpy as np

from crossground.demo.networks import write_seeded_network
from crossground.demo.people import write_flickr30k
from crossground.demo.pictures import draw_pictures, write_pascal, write_wikipedia, write_wordnet
from crossground.store.atomic import atomic


def generate_corpus(target: Path, seed: int, images_per_class: int, scenes: int) -> None:
    rng = np.random.default_rng(seed)
    with atomic(target) as folder:
        write_pascal(folder / "pascal50s", draw_pictures(rng, images_per_class))
        write_wikipedia(folder / "wikipedia", draw_pictures(rng, images_per_class))
        write_flickr30k(folder / "flickr30k", rng, scenes)
        write_wordnet(folder / "wordnet")
        write_seeded_network(
            folder / "models" / "resnet",
            "resnet10t",
            seed,
            96,
            channels=[32, 64, 128, 128],
            output_stride=8,
        )
