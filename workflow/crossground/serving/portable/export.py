"""Writes the folder of ONNX files for a search model."""

import json
from collections.abc import Callable
from copy import copy
from pathlib import Path
from typing import Any

import jinja2
import numpy as np
import onnx

from crossground.errors import InputError, show_notice
from crossground.numerics.lengths import unit
from crossground.retrieval.classifiers.class_model import ClassModel
from crossground.serving.portable.class_patterns import class_patterns
from crossground.serving.portable.heads import VECTORS, head_graph, joined
from crossground.serving.portable.towers import image_tower, text_tower
from crossground.serving.search.search_model import SearchModel
from crossground.serving.vectors.embedder import Embedder
from crossground.serving.vectors.space import VectorSpace
from crossground.serving.vectors.table import onnx_output
from crossground.store.stamps import stamp

CONFIG, PROBES = "config.json", 24
# How far a picture's cosine with its own stored vector may fall short of 1.
SAME_IN_FLOAT32, SAME_OTHERWISE = 1e-5, 1e-2


def export_onnx(model: SearchModel, path: str | Path) -> None:
    """Writes `images.onnx`, `texts.onnx`, any `classes.onnx`, and what is needed to run them."""
    model = copy(model)
    if model.exported:  # its matcher is changed, so that it can be traced
        model.exported = copy(model.exported)
        model.exported.matcher = copy(model.exported.matcher)
    output, embedder = onnx_output(path), Embedder(model)
    if not model.images.record.onnx_file:
        raise InputError(f"the image encoder {model.images.record.name} cannot be exported to ONNX")
    notes, space = embedder.notes, embedder.space
    heads = _heads(model, space)  # they are quick, and most likely to be refused
    jobs = model.exported and model.exported.class_jobs
    config: dict[str, Any] = {"classes": list(jobs.classifier.names) if jobs else []}
    with output.writing(last=CONFIG) as folder:
        folder.mkdir()
        tower, steps = image_tower(model, folder / "images.onnx")
        config |= steps
        onnx.save(joined(tower, heads["images"]), folder / "images.onnx")
        if "classes" in heads and model.folder:
            if tuned := model.folder.tuned_weights():  # else the two graphs share their weights
                tower, _ = image_tower(model, folder / "classes.onnx", tuned)
            onnx.save(joined(tower, heads["classes"]), folder / "classes.onnx")
        if "texts" in heads:
            tower, steps = text_tower(model, folder / "texts.onnx", folder / "tokenizer.json")
            config |= steps
            onnx.save(joined(tower, heads["texts"]), folder / "texts.onnx")
            config["patterns"] = class_patterns(space.by_name.names) if space.by_name else []
        source = Path(__file__).with_name("example.py.jinja").read_text("utf-8")
        example = jinja2.Template(source, trim_blocks=True).render(config, texts="texts" in heads)
        (folder / "example.py").write_text(example, "utf-8")
        described = json.loads(stamp(**notes, **config))
        (folder / CONFIG).write_text(json.dumps(described, indent=2), "ascii")


def _heads(model: SearchModel, space: VectorSpace) -> dict[str, onnx.GraphProto]:
    ranking = model.exported
    for matcher in (ranking and ranking.matcher, space.product and space.product.matcher):
        if matcher:
            matcher.embed = matcher.embed_unchecked  # type: ignore[method-assign]
    pictures, texts = (_probes(model, space, modality) for modality in ("images", "texts"))
    items = _with_known_pictures(model, space)

    def on_pictures(vectors: np.ndarray) -> dict[str, np.ndarray]:
        return {"item": items(vectors), "query": space.picture_queries(vectors)}

    heads = {"images": head_graph(on_pictures, {VECTORS: pictures}, model.name)}
    if jobs := ranking and ranking.class_jobs:
        heads["classes"] = _classes_head(jobs.classifier, pictures, model.name)
    if model.texts.record.onnx_file:
        heads["texts"] = _texts_head(space, texts, model.name)
    else:
        show_notice(
            f"The text encoder {model.texts.record.name} cannot be exported to ONNX, so these "
            "files take only pictures. `embed --queries` still gives the vectors of texts."
        )
    return heads


def _classes_head(classifier: ClassModel, pictures: np.ndarray, name: str) -> onnx.GraphProto:
    def on_pictures(vectors: np.ndarray) -> dict[str, np.ndarray]:
        return {"chances": classifier.membership(vectors), "none": classifier.none_chance(vectors)}

    if classifier.middle:  # an export holds no such vectors, and any will do to check the graph
        pictures = np.hstack([pictures, pictures[::-1]])
    return head_graph(on_pictures, {VECTORS: pictures}, name)


def _texts_head(space: VectorSpace, texts: np.ndarray, name: str) -> onnx.GraphProto:
    """With classes it also takes `matches`: 1 for each of the `class_patterns` that a text fits."""
    count = len(space.by_name.names) if space.by_name else 0

    def on_texts(vectors: np.ndarray, matches: Any = None) -> dict[str, np.ndarray]:
        named = mentioned = np.empty((len(vectors), 0))
        if count:
            named, with_a_word, partial = (
                matches[:, n * count : (n + 1) * count] for n in range(3)
            )
            mentioned = np.where(with_a_word.max(axis=1, keepdims=True), with_a_word, partial)
        return {"query": space.text_queries(vectors, named, mentioned)}

    inputs = {VECTORS: texts}
    if count:
        inputs["matches"] = 1.0 * (
            np.random.default_rng(0).random((len(texts), 3 * count)) < 0.3 / count
        )
    return head_graph(on_texts, inputs, name)


def _probes(model: SearchModel, space: VectorSpace, modality: str) -> np.ndarray:
    """Some of an export's own vectors, for which each graph must give the model's answers."""
    if model.folder is None:
        return np.random.default_rng(0).normal(size=(PROBES, space.width))
    vectors = model.folder.gallery(modality, model.folder.has_all_data())[1]
    return _as_new(vectors[:: -(-len(vectors) // PROBES)])


def _as_new(vectors: np.ndarray) -> np.ndarray:
    """The next floats up. A model knows a training picture by its exact vector, so not by these."""
    return np.nextafter(vectors.astype(np.float32), np.inf).astype(float)


def _with_known_pictures(
    model: SearchModel, space: VectorSpace
) -> Callable[[np.ndarray], np.ndarray]:
    """`space.items`, in a form that knows a training picture by a vector very near its own.

    Such a picture's own texts must not lower its rank, and no other runtime gives its exact vector.
    """
    if not (model.exported and model.folder and model.folder.has_all_data()):
        return space.items
    known = model.exported.training.images.vectors
    changes = space.items(known.astype(float)) - space.items(_as_new(known))
    is_changed = np.abs(changes) > 1e-4
    if not is_changed.any():
        return space.items
    rows, columns = is_changed.any(axis=1), is_changed.any(axis=0)
    directions, changes = unit(known[rows]).T, changes[rows][:, columns]
    spread = np.eye(space.dimensions)[columns]
    least = 1 - (SAME_IN_FLOAT32 if model.images.precision == "float32" else SAME_OTHERWISE)

    def items(vectors: np.ndarray) -> np.ndarray:
        cosines = unit(vectors) @ directions
        same = (cosines >= np.maximum(cosines.max(axis=1, keepdims=True), least)).astype(float)
        share = same / np.maximum(same.sum(axis=1, keepdims=True), 1)
        return space.items(vectors) + share @ changes @ spread

    return items
