"""Which data sets, features and methods a config asks for, and whether they fit together."""

from collections.abc import Mapping
from typing import Any

from crossground.errors import Faults

Config = Mapping[str, Any]

LOCALIZATION_FORMATS = ("flickr30k", "jsonl", "coco")
PUBLISHED = "published"
ROLES = {
    "retrieval": ("images", "texts"),
    "localization": ("regions", "phrases", "localizer"),
}


def track_of(config: Config, dataset: str) -> str:
    localization = config["datasets"][dataset]["format"] in LOCALIZATION_FORMATS
    return "localization" if localization else "retrieval"


def runs(config: Config, track: str) -> list[tuple[str, str]]:
    """Each (data set, features) of a track, once."""
    pairs = [(e["dataset"], name) for e in config["experiments"] for name in e["features"]]
    return [pair for pair in dict.fromkeys(pairs) if track_of(config, pair[0]) == track]


def form_of(features: str) -> str:
    """A data set is read either as ready vectors or as raw images and text."""
    return PUBLISHED if features == PUBLISHED else "raw"


def seeds_of(config: Config, dataset: str) -> list[int]:
    return list(config["datasets"][dataset].get("seeds") or config["retrieval"]["seeds"])


def shards_of(config: Config, dataset: str) -> int:
    return int(config["datasets"][dataset].get("shards", 4))


def is_aligned(config: Config, features: str) -> bool:
    """Whether images and texts come from the two towers of one model."""
    parts = config["features"].get(features)
    return bool(parts) and parts["images"]["kind"] == "siglip" and parts["images"] == parts["texts"]


def matchers_of(config: Config, features: str) -> list[str]:
    matchers = config["retrieval"]["matchers"]
    return [name for name in matchers if name != "zero_shot" or is_aligned(config, features)]


def variants_of(config: Config, features: str) -> dict[str, dict[str, Any]]:
    """The localizer as configured, and its ablations, each as the settings that it changes."""
    return {"main": {}, **(config["localization"]["ablations"].get(features) or {})}


def methods_of(config: Config, features: str) -> dict[str, str | None]:
    """Each localization method, and the name of the model file that it uses."""
    linear = config["features"][features]["localizer"]["kind"] == "linear"
    methods: dict[str, str | None] = {"cca": "cca"} if linear else {"zero_shot": None}
    for variant in variants_of(config, features):
        for stage in ("bipartite", "structured"):
            methods[stage if variant == "main" else f"{stage}_{variant}"] = f"{stage}-{variant}"
    return methods | {"structured_no_relations": "structured-main"}


def check_experiments(config: Config, faults: Faults) -> None:
    for number, experiment in enumerate(config["experiments"]):
        where, dataset = f"experiments.{number}", experiment["dataset"]
        if dataset not in config["datasets"]:
            faults.add(where, f"'{dataset}' is not in datasets: {', '.join(config['datasets'])}")
            continue
        for features in experiment["features"]:
            if cause := _mismatch(config, dataset, features):
                faults.add(where, cause)
    if not faults.messages and (study := config["retrieval"]["human_study"]):
        pair = study["dataset"], study["features"]
        if study["ratings"] and pair not in runs(config, "retrieval"):
            faults.add("retrieval.human_study", f"no experiment runs {pair[1]} on {pair[0]}")


def _mismatch(config: Config, dataset: str, features: str) -> str | None:
    layout = config["datasets"][dataset]["format"]
    if features == PUBLISHED:
        return None if layout in ("wikipedia", "arrays") else f"{dataset} has no published features"
    if layout == "arrays":
        return f"{dataset} holds ready features; write features: [{PUBLISHED}]"
    if features not in config["features"]:
        return f"'{features}' is not in features: {', '.join(config['features'])}"
    parts, track = config["features"][features], track_of(config, dataset)
    if missing := [role for role in ROLES[track] if not parts.get(role)]:
        return f"features.{features} lacks {' and '.join(missing)}, which {track} needs"
    if track == "localization":
        owlvit = {parts[role]["kind"] == "owlvit" for role in ("regions", "phrases")}
        if owlvit | {parts["localizer"]["kind"] == "contextual"} == {True, False}:
            return f"features.{features}: owlvit regions, owlvit phrases and contextual go together"
        if bool(parts.get("proposals")) in owlvit:
            return f"features.{features}: owlvit finds its own proposals; other regions need some"
    return None
