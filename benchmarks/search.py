"""Times search beside what bounds it, and checks that the answers agree.

The model is the default one, and the photos and vectors are generated.
"""

import os
import resource
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

import faiss
import numpy as np
import typer
from PIL import Image

from crossground.data.pictures.images import load_image
from crossground.data.pictures.photos import list_photos
from crossground.runtime.devices import CPU, encoding
from crossground.runtime.process import keep_freed_memory, limit_threads
from crossground.serving.index.index import Index
from crossground.serving.index.items import FolderItems, Item, Items
from crossground.serving.index.pictures import BATCH, PictureVectors
from crossground.serving.search.search_model import SearchModel
from crossground.store.place import store_folder

ROUNDS, PHOTOS = 5, 24
Timings = Iterator[tuple[str, float, float]]


def least(*works: Callable[[], Any], clock: Callable[[], float] = time.process_time) -> list[float]:
    """Each work's least time, taken in turns since a machine's speed drifts."""
    seconds = np.empty((ROUNDS, len(works)))
    for turn, column in np.ndindex(seconds.shape):
        start = clock()
        works[column]()
        seconds[turn, column] = clock() - start
    return seconds.min(axis=0).tolist()


def write_photos(folder: Path) -> None:
    """12 megapixels, with grain enough for the 3 to 4 MB of a phone's JPEG."""
    rng = np.random.default_rng(0)
    for number in range(PHOTOS):
        smooth = Image.fromarray(rng.integers(256, size=(12, 16, 3), dtype=np.uint8)).resize(
            (4000, 3000)
        )
        grain = rng.normal(0, 5, (3000, 4000, 1))
        photo = Image.fromarray((np.asarray(smooth) + grain).clip(0, 255).astype(np.uint8))
        photo.save(folder / f"{number}.jpg", quality=92)


def first_pass(model: SearchModel, folder: Path) -> Timings:
    import torch

    encoder, paths = (
        model.images.encoder,
        [folder / name for name in list_photos(str(folder)).names],
    )
    batches = torch.stack([encoder.prepare(load_image(path)) for path in paths]).split(BATCH["cpu"])
    found: dict[str, Any] = {}

    def bare() -> None:
        with encoding(CPU, model.images.precision):
            found["bare"] = torch.cat([encoder.encode(batch) for batch in batches]).numpy()

    def ours() -> None:
        with tempfile.TemporaryDirectory() as empty:
            model.images.namespace.folder = Path(empty)
            (items := FolderItems(model, folder)).update()
            found["ours"] = items.vectors

    kept = model.images.namespace.folder
    seconds = least(ours, bare)
    model.images.namespace.folder = kept
    cosine = (found["bare"] * found["ours"]).sum(axis=1).min()
    assert cosine > 0.98, cosine
    size = paths[0].stat().st_size / 1e6
    name = f"First pass, a {size:.1f} MB photo (least cosine {cosine:.3f}); the bare encoder"
    yield name, seconds[0] / PHOTOS, seconds[1] / PHOTOS


def second_search(model: SearchModel, folder: Path) -> Timings:
    def children() -> float:
        return sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2])

    def python(*arguments: str) -> Callable[[], Any]:
        return lambda: subprocess.run([sys.executable, *arguments], check=True, capture_output=True)

    search = python(
        "-m", "crossground", "search", "a red bus", "--folder", str(folder), "-m", "pretrained"
    )
    search()
    ours, peer = least(search, python("-c", "import torch"), clock=children)
    texts = ["a red bus", "Zwei Hunde im Schnee"]
    cosine = (model.encode_texts(texts) * model.texts.encoder.encode(texts)).sum(axis=1).min()
    assert cosine > 0.999, cosine
    yield "Second search, the whole command; import torch", ours, peer


def large_query(model: SearchModel, count: int) -> Timings:
    class Generated(Items):
        def __getitem__(self, number: int) -> Item:
            return Item(str(number), None, "", {})

    items, query = Generated(), model.encode_texts(["a red bus"])
    items.vectors = np.random.default_rng(0).standard_normal((count, query.shape[1]), np.float32)
    items.ready, exact, index = (
        np.ones(count, bool),
        faiss.IndexFlatIP(query.shape[1]),
        Index(model, items),
    )
    exact.add(items.vectors)
    model.encode_texts = lambda texts: query  # type: ignore[method-assign]
    assert [int(hit.id) for hit in index.search("it")] == exact.search(query, 10)[1][0].tolist()
    ours, peer = least(lambda: index.search("it"), lambda: exact.search(query, 10))
    yield f"An encoded query over {count:,} vectors; faiss's IndexFlatIP", ours, peer


def unchanged_files(model: SearchModel, folder: Path, count: int) -> Timings:
    """They are copies of one small picture, so that one encoding serves all."""
    Image.new("RGB", (8, 8)).save(first := folder / "0.png")
    for number in range(1, count):
        (album := folder / f"album {number // 200}").mkdir(exist_ok=True)
        (album / f"IMG_{number:06}.png").write_bytes(first.read_bytes())
    time.sleep(2)  # a younger file is not trusted to be unchanged
    FolderItems(model, folder).update()

    def check() -> None:
        pictures = PictureVectors(
            model, str(folder), list_photos(str(folder)), str(folder.resolve())
        )
        changed = pictures.record.recall(pictures.paths)
        assert not changed and not len(pictures.record.unknown()) and len(pictures.ready) == count

    def walk() -> None:
        for parent, _, names in os.walk(folder):
            for name in names:
                os.stat(os.path.join(parent, name))  # noqa: PTH116, PTH118

    checked, loaded, peer = least(check, lambda: FolderItems(model, folder).update(), walk)
    yield f"Checking {count:,} unchanged files; os.walk with os.stat", checked, peer
    yield "The same, with their vectors read into memory", loaded, peer


def main(vectors: int = 1_000_000, files: int = 100_000) -> None:
    limit_threads(1)
    keep_freed_memory()
    faiss.omp_set_num_threads(1)
    model = SearchModel(None, "cpu", store_folder(), None)
    with tempfile.TemporaryDirectory() as photos, tempfile.TemporaryDirectory() as copies:
        write_photos(Path(photos))
        for timings in (
            first_pass(model, Path(photos)),
            second_search(model, Path(photos)),
            unchanged_files(model, Path(copies), files),
            large_query(model, vectors),
        ):
            for name, ours, peer in timings:
                print(
                    f"{name}: {ours:.3f} s against {peer:.3f} s, {ours / peer:.2f} times",
                    flush=True,
                )


if __name__ == "__main__":
    typer.run(main)
