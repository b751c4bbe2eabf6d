"""Rough figures for what a run needs: files, disk and memory."""

import zipfile
from contextlib import suppress
from pathlib import Path
from typing import Any

from crossground.data.file_names import HUB_NAME, IMAGE_SUFFIXES, is_archive
from crossground.pipeline.plans import costs
from crossground.pipeline.plans.choices import tuned_encoders, tuned_name
from crossground.pipeline.plans.sizes import size_of
from crossground.pipeline.plans.sources import (
    DOWNLOAD,
    TUNING_DATA,
    Sources,
    named_by,
    opinion_towers,
)
from crossground.runtime.precision import choose_precision
from crossground.specs.experiments import Run, runs
from crossground.specs.part_settings import EncoderSettings
from crossground.specs.parts import Role
from crossground.store.walking import files_below

# With the unpacked copy. Raw Wikipedia's is an allowance: we have not seen the file.
DOWNLOAD_GB = {
    "flickr30k/flickr30k-images.zip": 8.9,
    "flickr30k/annotations.zip": 0.3,
    "word2vec/GoogleNews-vectors-negative300.bin.gz": 1.8,
    "wikipedia/wiki_top10cats.tar.gz": 3.0,
    "pascal50s/images": 0.1,
    TUNING_DATA: 0.95,
}
MODEL_GB, TUNED_GB = 0.7, 0.55  # the mean of the default models, and a tuned VGG-16
LARGEST_JOB_MB = {"retrieval": 2500, "localization": 4000, "fitting on a file": 5500}
# Those that `auto` runs in 8 bits. An estimate goes by the name, as it comes before any download.
INT8_MODELS = ("google/siglip2-base", "google/owlvit-base")
SPEED_UP = {"bfloat16": 1.8, "int8": 1.5}  # with every core busy


def _encoders(sources: Sources) -> list[EncoderSettings]:
    by_role = (run.encoders | opinion_towers(run) for run in runs(sources.config))
    return [settings for encoders in by_role for settings in encoders.values()]


def still_to_tune(sources: Sources) -> list[Any]:
    return [
        settings
        for settings in tuned_encoders(sources.config)
        if tuned_name(settings) not in sources.choices.kept
        if not Path(sources.paths.tuned.format(name=tuned_name(settings))).exists()
    ]


def models_used(sources: Sources) -> list[str]:
    return list(dict.fromkeys(named_by(_encoders(sources), "model")))


def missing_downloads(sources: Sources) -> list[str]:
    named = named_by(_encoders(sources), "file")
    names = [name.removeprefix(DOWNLOAD) for name in named if name.startswith(DOWNLOAD)]
    if any(not settings.schedule.data for settings in still_to_tune(sources)):
        names.append(TUNING_DATA)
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


def image_count(run: Run) -> int:
    return size_of(run).images


def images_among(names: frozenset[str]) -> int:
    return sum(name.lower().endswith(IMAGE_SUFFIXES) for name in names)


def largest_job_mb(sources: Sources) -> int:
    kinds: list[str] = [run.format.track for run in runs(sources.config)]
    marks = [mark for settings in _encoders(sources) for mark in settings.needs().values()]
    kinds += ["fitting on a file" for mark in marks if mark.only_to_fit]
    return max(LARGEST_JOB_MB[kind] for kind in kinds)


def encoding_job_mb(sources: Sources) -> int:
    """What each job asks for in the encoding that takes the longest."""
    size = sources.choices.size
    encodings = [(run, role, size(run)) for run in runs(sources.config) for role in run.encoders]
    if not encodings:
        return LARGEST_JOB_MB["retrieval"]
    longest = max(encodings, key=lambda encoding: costs.encoding(*encoding).seconds)
    return costs.encoding_mb(*longest, 1000 * MODEL_GB)


def features_key(run: Run, role: Role) -> tuple[Any, ...]:
    """Runs with the same key share these entries of the feature store."""
    public = run.format.public
    source = public.folder if public and role == "images" else run.data.for_reader()
    boxes = run.parts.proposals if role == "regions" else None
    return role, str(source), run.encoders[role], boxes


def feature_gb(sources: Sources) -> dict[str, float]:
    """By role and kind, as the names of the store's folders start."""
    sizes: dict[str, float] = {}
    distinct = {
        features_key(run, role): run for run in runs(sources.config) for role in run.encoders
    }
    for (role, *_), run in distinct.items():
        part, size = run.parts.record(role), sources.choices.size(run)
        count, folder = size.texts if role == "texts" else size.images, f"{role}-{part.name}"
        tuners = run.tuners(sources.choices.gpu, size.images) if role == "images" else []
        tokens = costs.TOKEN_MEGABYTES * any(tuner.reads_tokens for tuner in tuners)
        sizes[folder] = sizes.get(folder, 0) + count * (part.cost.megabytes + tokens) / 1000
    return sizes


def trained_gb(sources: Sources) -> float:
    """The localizers' weights and the tables, in the results."""
    total = 0.0
    for run in runs(sources.config):
        total += 0.02 + 1e-5 * sum(sources.choices.size(run))
        if run.format.track == "localization" and not run.format.every_instance:
            # CCA, the export, each variant's two stages, and a checkpoint of three times the size
            total += (5 + 2 * len(run.variants)) * 4e-9 * costs.weight_count(run)
    return total


def run_seconds(run: Run) -> float:
    """The processor seconds that one experiment takes from an empty store, with any tuning."""
    work = list(costs.work_of(run, size_of(run), 1).values())
    for settings in tuned_encoders(run.config):
        if settings in run.encoders.values():
            work += costs.tuning(settings).values()
    return sum(step.seconds for step in work)


def speed_up(run: Run, role: Role) -> float:
    """Of the encoder's precision on this processor, over float32."""
    part = run.parts.record(role)
    model = str(getattr(run.encoders[role], "model", ""))
    onnx = ("int8" if model.startswith(INT8_MODELS) else "float32") if part.onnx_code else None
    precision = choose_precision(run.config.precision, "cpu", part.network, part.sensitive, onnx)
    return SPEED_UP.get(precision, 1)
