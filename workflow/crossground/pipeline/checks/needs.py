"""Rough figures for what a run needs: files, disk, memory and time."""

import zipfile
from collections.abc import Iterator, Mapping
from contextlib import suppress
from pathlib import Path
from typing import Any, NamedTuple

from crossground.data.file_names import IMAGE_SUFFIXES, is_archive
from crossground.encoders.catalogue import record_of
from crossground.pipeline import experiments
from crossground.pipeline.sources import DOWNLOAD, FILE_KEYS, HUB_NAME, MODEL_KEYS, PUBLIC, Sources
from crossground.runtime.precision import choose_precision
from crossground.store.digests import files_below

IMAGES = {"wikipedia": 2866, "pascal50s": 1000, "pascal_sentences": 1000, "flickr30k": 31_783}
TEXTS_PER_IMAGE = {"wikipedia": 10, "pascal50s": 50, "pascal_sentences": 5}  # in encoder chunks
# With the unpacked copy. Raw Wikipedia's is an allowance: we have not seen the file.
DOWNLOAD_GB = {
    "flickr30k/flickr30k-images.zip": 8.9,
    "flickr30k/annotations.zip": 0.3,
    "word2vec/GoogleNews-vectors-negative300.bin.gz": 1.8,
    "wikipedia/wiki_top10cats.tar.gz": 3.0,
    "pascal50s/images": 0.1,
}
MODEL_GB = 0.5  # the mean of the default models
LARGEST_JOB_MB = {"retrieval": 2500, "localization": 4000, "word vectors": 5500}


class Cost(NamedTuple):
    """For one image or text: processor seconds in float32, and megabytes of features."""

    seconds: float
    megabytes: float = 0.0


# Rounded from runs of the subset preset and the rehearsal.
COSTS = {
    ("images", "timm"): Cost(0.15, 0.03),
    ("images", "siglip"): Cost(0.65, 0.003),
    ("texts", "siglip"): Cost(0.17, 0.003),
    ("texts", "sentence"): Cost(0.01, 0.003),
    ("proposals", "edgeboxes"): Cost(0.17, 0.002),
    ("regions", "roi_pooled"): Cost(0.8, 0.65),
    ("regions", "fast_rcnn"): Cost(7.0, 0.87),
    ("regions", "owlvit"): Cost(1.9, 0.9),
    ("phrases", "owlvit"): Cost(0.1, 0.04),
    ("phrases", "fisher"): Cost(0.01, 0.03),
}
SPEED_UP = {"bfloat16": 1.8, "int8": 2.2}  # with every core busy
MATCHER_SECONDS, TRAINING_SECONDS_PER_IMAGE = 7, 0.1


class Estimate(NamedTuple):
    """`network_hours` is the work that a GPU would take over. Both are processor hours."""

    network_hours: float
    other_hours: float
    feature_gb: dict[str, float]  # by role and kind, as the store's folders start
    unsized: list[str]


def all_runs(sources: Sources) -> list[tuple[str, str]]:
    return [run for track in experiments.ROLES for run in experiments.runs(sources.config, track)]


def parts_of(sources: Sources, dataset: str, features: str) -> dict[str, Mapping[str, Any]]:
    retrieval = experiments.track_of(sources.config, dataset) == "retrieval"
    roles = ("images", "texts") if retrieval else ("proposals", "regions", "phrases")
    parts = sources.config["features"].get(features, {})
    return {role: parts[role] for role in roles if parts.get(role)}


def _settings(sources: Sources, keys: tuple[str, ...]) -> Iterator[str]:
    for run in all_runs(sources):
        for part in parts_of(sources, *run).values():
            yield from (part[key] for key in keys if part.get(key))


def missing_downloads(sources: Sources, wordnet: bool) -> list[str]:
    named = _settings(sources, FILE_KEYS)
    names = [name.removeprefix(DOWNLOAD) for name in named if name.startswith(DOWNLOAD)]
    names += ["wordnet/wordnet.zip"] * (wordnet and not sources.has_wordnet())
    for dataset, form, local in public_datasets(sources):
        folder, files = PUBLIC[sources.config["datasets"][dataset]["format"], form]
        names += [f"{folder}/{name}" for name in files if local is None]
    return [name for name in dict.fromkeys(names) if not Path(sources.download(name)).exists()]


def missing_models(sources: Sources) -> list[str]:
    return [
        name
        for name in dict.fromkeys(_settings(sources, MODEL_KEYS))
        if HUB_NAME.fullmatch(name) and not Path(name).is_dir()
        if not Path(sources.assets({"model": name})["model"]).exists()
    ]


def public_datasets(sources: Sources) -> Iterator[tuple[str, str, Path | None]]:
    """Each data set and form that can be downloaded, with its local copy if it has one."""
    for dataset, form in dict.fromkeys((d, experiments.form_of(f)) for d, f in all_runs(sources)):
        if (sources.config["datasets"][dataset]["format"], form) in PUBLIC:
            yield dataset, form, sources.local_copy(dataset, form)


def names_in(local: Path) -> frozenset[str] | None:
    """The file names in a folder or archive; None if a large tar hides some, being slow to list."""
    names = set()
    for path in files_below(local) if local.is_dir() else [local]:
        names.add(path.name)
        if path.suffix.lower() == ".zip":
            with suppress(zipfile.BadZipFile, OSError), zipfile.ZipFile(path) as zipped:
                names |= {name.rpartition("/")[2] for name in zipped.namelist()}
        elif is_archive(path) and (path == local or path.stat().st_size > 50e6):
            return None
    return frozenset(name for name in names if not name.startswith("."))


def image_count(settings: Mapping[str, Any]) -> int | None:
    """For a user's table, its lines."""
    if settings.get("subset"):
        return sum(settings["subset"].values())
    if settings["format"] in IMAGES:
        return IMAGES[settings["format"]]
    table = Path(settings.get("path", "")).expanduser()
    countable = table.suffix.lower() in (".csv", ".tsv", ".jsonl")
    return table.read_bytes().count(b"\n") if countable else None


def images_among(names: frozenset[str]) -> int:
    return sum(name.lower().endswith(IMAGE_SUFFIXES) for name in names)


def largest_job_mb(sources: Sources) -> int:
    kinds = [experiments.track_of(sources.config, dataset) for dataset, _ in all_runs(sources)]
    kinds += ["word vectors" for _ in _settings(sources, ("vectors",))]
    return max(LARGEST_JOB_MB[kind] for kind in kinds)


def estimate(sources: Sources) -> Estimate:
    """For a run from nothing."""
    config, seconds, sizes, unsized = sources.config, [0.0, 0.0], dict[str, float](), []
    for dataset, features in all_runs(sources):
        settings = config["datasets"][dataset]
        if (images := image_count(settings)) is None:
            unsized.append(dataset)
            images = 0
        for role, part in parts_of(sources, dataset, features).items():
            cost, record = COSTS.get((role, part["kind"]), Cost(0)), record_of(role, part["kind"])
            count = images * (_texts_per_image(config, settings) if role == "texts" else 1)
            precision = choose_precision(
                config["precision"], "cpu", record.network, record.sensitive
            )
            speed = SPEED_UP.get(precision, 1)
            seconds[record.network is None] += count * cost.seconds / speed
            folder = f"{role}-{part['kind']}"
            sizes[folder] = sizes.get(folder, 0) + count * cost.megabytes / 1000
        if experiments.track_of(config, dataset) == "retrieval":
            jobs = len(experiments.seeds_of(config, dataset)) * len(config["retrieval"]["matchers"])
            seconds[1] += jobs * MATCHER_SECONDS
        else:
            variants = len(experiments.variants_of(config, features))
            seconds[0] += variants * images * TRAINING_SECONDS_PER_IMAGE
    return Estimate(seconds[0] / 3600, seconds[1] / 3600, sizes, sorted(set(unsized)))


def _texts_per_image(config: Mapping[str, Any], settings: Mapping[str, Any]) -> int:
    extra = config["retrieval"]["extra_captions"]
    if settings["format"] == "pascal50s" and extra is not None:
        return min(int(extra) + 1, TEXTS_PER_IMAGE["pascal50s"])
    return TEXTS_PER_IMAGE.get(settings["format"], 1)
