"""Names the methods for readers, in the order in which they are shown."""

from collections.abc import Iterable, Mapping

import pandas as pd

from crossground.specs.catalogue import list_parts
from crossground.specs.parts import BASELINE

GENERATED = "Generated data: these figures say nothing about real pictures."
UNSEEN_NOTE = "The layout was also learned from the boxes of training photos outside the subset."
UNTUNED_NOTE = (
    "The regions come from ImageNet's weights: Fast R-CNN was not tuned for detection, as the "
    "paper's was."
)
# Image specificity is a study of its own, whose rows stand among those of the parts.
CAPTION_MATCHER = "wordnet"
MATCHERS = {name: part.label for name, part in list_parts("matchers").items()}
MATCHERS |= {CAPTION_MATCHER: "WordNet"}
RERANKERS = {name: part.label for name, part in list_parts("rerankers").items()}
RERANKERS |= {"image_specificity": "Image specificity"}
DIRECTIONS = {"i2t": "image to text", "t2i": "text to image"}
METRICS = {"map": "mAP", "recall_at_1": "Recall@1", "accuracy": "accuracy"}
CLASS_JOBS = {
    "classify": "Photo to class",
    "by_name": "Name to photos",
    "by_photo": "Photo to photos of its class",
}
NO_CLASS = "(none of these)"
METHODS = {
    "whole_image": "Whole image",
    "zero_shot": "Zero-shot",
    "cca": "CCA",
    "bipartite": "Bipartite",
    "structured": "Structured",
    "structured_no_relations": "Structured, relations off",
    "upper_bound": "Upper bound",
}


def generated_note(generated: bool) -> str:
    """Starts a table's note: with a warning if the data was generated, and else with nothing."""
    return f"{GENERATED} " if generated else ""


def in_order(keys: Iterable[str], names: Mapping[str, str]) -> list[str]:
    present = set(keys)
    return [key for key in names if key in present] + sorted(present - set(names))


def reranker_name(key: str, uses_gallery_labels: bool) -> str:
    """Names a re-ranker, with an asterisk if it reads the gallery's labels."""
    return _starred(RERANKERS.get(key, key), uses_gallery_labels)


def ranking_name(matcher: str, reranker: str) -> str:
    name = MATCHERS.get(matcher, matcher)
    return name if reranker == BASELINE else f"{name}, {RERANKERS.get(reranker, reranker).lower()}"


def class_model_name(key: str) -> str:
    """Names what validation chose for a job on classes, as a sentence would."""
    tuners = {name: f"the {part.label.lower()}" for name, part in list_parts("tuners").items()}
    frozen = {
        "zero_shot": "the zero-shot model",
        "trained": "a classifier on the pretrained embeddings",
    }
    return (frozen | tuners).get(key, key)


def method_name(key: str) -> str:
    stage, _, ablation = key.partition("_")
    return METHODS.get(key) or f"{stage.capitalize()}, {ablation.replace('_', ' ')}"


def is_untuned(metrics: pd.DataFrame) -> bool:
    """Says whether Fast R-CNN ran untuned. An older run's metrics lack the column for that."""
    return "untuned_regions" in metrics and bool(metrics["untuned_regions"].any())


def glossary(matchers: Iterable[str], rerankers: Iterable[str]) -> list[tuple[str, str]]:
    """Gives the name of each of these parts, with a sentence that describes it."""
    used = {"matchers": set(matchers), "rerankers": set(rerankers)}
    return [
        (_starred(part.label, getattr(part, "reads_gallery_labels", False)), part.summary)
        for group, names in used.items()
        for name, part in list_parts(group).items()
        if name in names
    ]


def _starred(name: str, reads_gallery_labels: bool) -> str:
    return f"{name}*" if reads_gallery_labels else name
