"""The questions put to a release's stored files, in the folder that holds them."""

import inspect
from pathlib import Path

import numpy as np
import safetensors.numpy
import timm

import crossground
from crossground import Grounder, Searcher
from crossground.retrieval.matchers.base import load_matcher
from crossground.store.arrays import read_arrays
from crossground.store.shards import Shards
from crossground.store.tables import read_table

RUN = Path("results/release")
PHOTOS = Path("data/pascal50s/images")
CAPTIONS = ("A man shows his red hat to a dog", "[a red ball] lies near [a dog]")


def write_vgg_weights(folder):
    """Even a small VGG has 40 MB of weights, so they are drawn from a seed and not stored."""
    rng, network = np.random.RandomState(0), timm.create_model(f"local-dir:{folder}")
    weights = {
        name: rng.normal(
            0, (2 / tensor[0].numel()) ** 0.5 * (tensor.ndim > 1), tensor.shape
        ).astype("f4")
        for name, tensor in sorted(network.state_dict().items())
    }
    safetensors.numpy.save_file(weights, folder / "model.safetensors")


def answers(examples):
    return {
        "searches": searches(),
        "groundings": groundings(),
        "matchers": matchers(),
        "files": files(),
        "examples": example_values(examples),
        "signatures": signatures(),
    }


def searches():
    found, photo = {}, min(PHOTOS.iterdir())
    for folder in sorted(RUN.glob("models/retrieval/*/*")):
        search = Searcher(folder, device="cpu").search
        asked = {
            "text": search("a red ball", top=5, gallery="test"),
            "image": search(image=photo, top=5, gallery="test"),
            "folder": search("a dog", folder=PHOTOS, top=5),
            "similar": search(image=photo, folder=PHOTOS, top=5),
        }
        for name, hits in asked.items():
            found[f"{folder.name} {name}"] = [[hit.id, hit.label, hit.score] for hit in hits]
    return found


def groundings():
    photos = read_table(RUN / "data/flickr30k/images.parquet")["path"][-2:]
    return {
        folder.name: [
            [found.phrase, found.start, found.end, list(found.box), found.score]
            for photo in photos
            for caption in CAPTIONS
            for found in grounder.ground(photo, caption)
        ]
        for folder in sorted(RUN.glob("models/localization/*/*"))
        for grounder in [Grounder(folder, device="cpu")]
    }


def matchers():
    gallery = read_arrays(RUN / "models/retrieval/pascal50s/towers/gallery.safetensors")[0]
    return {
        path.stem: load_matcher(path).similarity(gallery["images"], gallery["texts"]).tolist()
        for path in sorted(RUN.glob("retrieval/pascal50s/towers/seed-0/*.safetensors"))
        if path.stem != "class-evidence"
    }


def files():
    """Each table's columns and length, and each shard's ids and sum."""
    found = {}
    for path in sorted(RUN.rglob("*.parquet")):
        table = read_table(path)
        found[path.as_posix()] = [list(table.columns), len(table)]
    for path in sorted(RUN.glob("features/*/*/*/[0-9].safetensors")):
        shard, name = Shards([path]), "boxes" if "proposals" in path.parts else "vectors"
        total = sum(shard.rows(key, name).sum(dtype=float) for key in shard.ids)
        found[path.as_posix()] = [shard.ids, float(total)]
    return found


def example_values(examples):
    """The API page's examples, on this run's models in place of the demo's."""
    names = {}
    for block in examples:
        block = block.replace("results/demo", str(RUN)).replace("50s/classic", "50s/topics")
        block = block.replace("hits[0].content", f"'{PHOTOS}/' + hits[0].id + '.jpg'")
        exec(block.replace("30k/classic", "30k/pooled"), names)
    shown = {name: names[name][:3].tolist() for name in ("similarity", "scores", "regions")}
    return shown | {"hits": [hit.id for hit in names["hits"] + names["captions"]]}


def signatures():
    """The parameters of every public function, class and method, in order."""
    found = {}
    for name in set(crossground.__all__) - {"__version__", "InputError"}:
        public = getattr(crossground, name)
        found[name] = list(inspect.signature(public).parameters)
        for method in ("fit", "embed", "similarity", "transform", "search", "ground"):
            if hasattr(public, method):
                found[f"{name}.{method}"] = [*inspect.signature(getattr(public, method)).parameters]
    return found
