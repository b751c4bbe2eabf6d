"""How methods are named for readers, in the order in which they are shown."""

from collections.abc import Iterable, Mapping

GENERATED = "Generated data: these figures say nothing about real pictures."
MATCHERS = {
    "zero_shot": "Zero-shot",
    "cca": "CCA",
    "sm": "SM",
    "c3a": "C3A",
    "mva": "MVA",
    "bitr": "BITR",
    "posterior": "Posterior",
    "wordnet": "WordNet",
}
RERANKERS = {
    "none": "Baseline",
    "predicted_labels": "Predicted labels",
    "image_specificity": "Image specificity",
    "cross_specificity": "Cross-specificity",
    "label_control": "Label control",
    "class_evidence": "Class evidence",
}
DIRECTIONS = {"i2t": "image to text", "t2i": "text to image"}
METHODS = {
    "whole_image": "Whole image",
    "zero_shot": "Zero-shot",
    "cca": "CCA",
    "bipartite": "Bipartite",
    "structured": "Structured",
    "structured_no_relations": "Structured, relations off",
    "upper_bound": "Upper bound",
}


def in_order(keys: Iterable[str], names: Mapping[str, str]) -> list[str]:
    present = set(keys)
    return [key for key in names if key in present] + sorted(present - set(names))


def reranker_name(key: str, uses_gallery_labels: bool) -> str:
    """An asterisk marks those that read the gallery's labels."""
    return RERANKERS.get(key, key) + "*" * bool(uses_gallery_labels)


def method_name(key: str) -> str:
    stage, _, ablation = key.partition("_")
    return METHODS.get(key) or f"{stage.capitalize()}, {ablation.replace('_', ' ')}"
