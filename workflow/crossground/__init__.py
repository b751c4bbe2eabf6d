"""Match images with text. The names below are the public API; docs/api.md describes them."""

import importlib
from typing import Any

from crossground.version import __version__

# Imported on first use, so that the command line and the Snakefile start at once.
_HOMES = {
    "Searcher": "serving.search.searcher",
    "Index": "serving.index.index",
    "Hit": "serving.index.index",
    "Grounder": "serving.boxes.grounder",
    "CCA": "retrieval.matchers.cca",
    "SM": "retrieval.matchers.sm",
    "C3A": "retrieval.matchers.c3a",
    "MVA": "retrieval.matchers.mva",
    "BITR": "retrieval.matchers.bitr",
    "PosteriorMatcher": "retrieval.matchers.posterior",
    "CrossSpecificity": "retrieval.rerankers.cross_specificity",
    "rank_by_class": "retrieval.rerankers.class_evidence",
    "average_precision": "retrieval.evaluation.metrics",
    "solve": "localization.solvers.problem",
    "InputError": "errors",
}
__all__ = ["__version__"]
__all__ += _HOMES


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'crossground' has no attribute '{name}'")
    return getattr(importlib.import_module(f"crossground.{_HOMES[name]}"), name)


def __dir__() -> list[str]:
    return __all__
