"""Rough figures for what a run needs: files, disk, memory and time."""

import zipfile
from contextlib import suppress
from pathlib import Path
from typing import Any, NamedTuple

from crossground.data.file_names import HUB_NAME, IMAGE_SUFFIXES, is_archive
from crossground.pipeline.sources import DOWNLOAD, TUNING_DATA, Sources, named_by, tuned_encoders
from crossground.runtime.precision import choose_precision
from crossground.specs.experiments import Run, runs
from crossground.specs.part_settings import EncoderSettings
from crossground.specs.parts import Role
from crossground.store.digests import files_below

# With the unpacked copy. Raw Wikipedia's is an allowance: we have not seen the file.
DOWNLOAD_GB = {
    "flickr30k/flickr30k-images.zip": 8.9,
    "flickr30k/annotations.zip": 0.3,
    "word2vec/GoogleNews-vectors-negative300.bin.gz": 1.8,
    "wikipedia/wiki_top10cats.tar.gz": 3.0,
    "pascal50s/images": 0.1,
    TUNING_DATA: 0.95,
}
MODEL_GB = 0.5  # the mean of the default models
LARGEST_JOB_MB = {"retrieval": 2500, "localization": 4000, "fitting on a file": 5500}
SPEED_UP = {"bfloat16": 1.8, "int8": 2.2}  # with every core busy
MATCHER_SECONDS, TRAINING_SECONDS_PER_IMAGE = 7, 0.1
TUNING_SECONDS_PER_IMAGE = 10  # VGG-16, taken as three times its pass in bfloat16


class Estimate(NamedTuple):
    """`network_hours` is the work that a GPU would take over. Both are processor hours.
    `longest_hours` is how long the longest job, Fast R-CNN's tuning, takes without a GPU."""

    network_hours: float
    other_hours: float
    feature_gb: dict[str, float]  # by role and kind, as the store's folders start
    unsized: list[str]
    longest_hours: float


def _encoders(sources: Sources) -> list[EncoderSettings]:
    return [own for run in runs(sources.config) for own in run.encoders.values()]


def _tuned(sources: Sources) -> list[Any]:
    return list(dict.fromkeys(tuned_encoders(sources.config)))


def models_used(sources: Sources) -> list[str]:
    return list(dict.fromkeys(named_by(_encoders(sources), "model")))


def missing_downloads(sources: Sources) -> list[str]:
    named = named_by(_encoders(sources), "file")
    names = [name.removeprefix(DOWNLOAD) for name in named if name.startswith(DOWNLOAD)]
    names += [TUNING_DATA] * any(not own.schedule.data for own in _tuned(sources))
    if sources.captioned_datasets() and not sources.has_wordnet():
        names.append("wordnet/wordnet.zip")
    for run in distinct_data(sources):
        if (public := run.format.public) and not sources.local_copy(run.dataset):
            names += [f"{public.folder}/{name}" for name in public.files[run.form]]
    return [name for name in dict.fromkeys(names) if not Path(sources.download(name)).exists()]


def missing_models(sources: Sources) -> list[str]:
    return [
        name
        for name in models_used(sources)
        if HUB_NAME.fullmatch(name) and not Path(name).is_dir()
        if not Path(sources.staged(name)).exists()
    ]


def distinct_data(sources: Sources) -> list[Run]:
    """One run for each data set and form."""
    return list({(run.dataset, run.form): run for run in runs(sources.config)}.values())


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


def image_count(run: Run) -> int | None:
    """For a user's table, its lines."""
    if run.format.public:
        return run.data.subset_size or run.format.public.images
    tables = [Path(path).expanduser() for path in run.data.files()]
    countable = len(tables) == 1 and tables[0].suffix.lower() in (".csv", ".tsv", ".jsonl")
    return tables[0].read_bytes().count(b"\n") if countable else None


def images_among(names: frozenset[str]) -> int:
    return sum(name.lower().endswith(IMAGE_SUFFIXES) for name in names)


def largest_job_mb(sources: Sources) -> int:
    kinds: list[str] = [run.format.track for run in runs(sources.config)]
    marks = [mark for own in _encoders(sources) for mark in own.needs().values()]
    kinds += ["fitting on a file" for mark in marks if mark.only_to_fit]
    return max(LARGEST_JOB_MB[kind] for kind in kinds)


def estimate(sources: Sources) -> Estimate:
    """For a run from nothing."""
    config, seconds, sizes, unsized = sources.config, [0.0, 0.0], dict[str, float](), []
    for run in runs(config):
        if (images := image_count(run)) is None:
            unsized.append(run.dataset)
            images = 0
        for role in run.encoders:
            part = run.parts.record(role)
            count = images * (_texts_per_image(run) if role == "texts" else 1)
            seconds[part.network is None] += encoding_seconds(run, role, images)
            folder = f"{role}-{part.name}"
            sizes[folder] = sizes.get(folder, 0) + count * part.cost.megabytes / 1000
        if run.format.track == "retrieval":
            seconds[1] += len(run.seeds) * len(run.matchers) * MATCHER_SECONDS
        elif not run.format.every_instance:
            seconds[0] += len(run.variants) * images * TRAINING_SECONDS_PER_IMAGE
    tuning = [
        own.schedule.steps * own.schedule.images * TUNING_SECONDS_PER_IMAGE
        for own in _tuned(sources)
    ]
    seconds[0] += sum(tuning)
    longest = max(tuning, default=0) / config.threads / 3600
    return Estimate(seconds[0] / 3600, seconds[1] / 3600, sizes, sorted(set(unsized)), longest)


def run_seconds(run: Run) -> float:
    """The processor seconds that one experiment takes from an empty store, with any tuning."""
    images = image_count(run) or 0
    seconds = sum(encoding_seconds(run, role, images) for role in run.encoders)
    if run.format.track == "retrieval":
        return seconds + len(run.seeds) * len(run.matchers) * MATCHER_SECONDS
    schedule = getattr(run.parts.regions, "schedule", None)
    if schedule and run.parts.regions in tuned_encoders(run.config):
        seconds += schedule.steps * schedule.images * TUNING_SECONDS_PER_IMAGE
    return seconds + len(run.variants) * images * TRAINING_SECONDS_PER_IMAGE


def encoding_seconds(run: Run, role: Role, images: int) -> float:
    """On one core, with an empty store."""
    part = run.parts.record(role)
    count = images * (_texts_per_image(run) if role == "texts" else 1)
    precision = choose_precision(run.config.precision, "cpu", part.network, part.sensitive)
    return count * part.cost.seconds / SPEED_UP.get(precision, 1)


def _texts_per_image(run: Run) -> int:
    most = run.format.public.texts_per_image if run.format.public else 1
    extra = run.config.retrieval.extra_captions
    return min(extra + 1, most) if run.format.many_captions and extra is not None else most
