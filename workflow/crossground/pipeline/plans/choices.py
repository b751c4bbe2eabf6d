"""What the plan decides where the config leaves it open: the GPU, the tuning and the shards.

They follow this machine, the data's size, and what the run's results were made with. The process
that plans the run hands them on, so that a cluster's jobs never decide again.
"""

import base64
import json
import os
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import Any, NamedTuple

from crossground.pipeline.layout import Layout
from crossground.pipeline.plans.costs import SHARDED, shards_for
from crossground.pipeline.plans.sizes import Size, size_of
from crossground.runtime.hardware import expects_gpu
from crossground.specs.config import Config
from crossground.specs.experiments import Run, runs
from crossground.specs.part_settings import EncoderSettings
from crossground.store.digests import digest
from crossground.store.stamps import KEY

TUNED, TUNED_WITH_GPU = "tune:voc2007", "auto"  # values of a region encoder's `checkpoint`
VARIABLE = "CROSSGROUND_CHOICES"
# Read at the start, so that a process which plans twice does not take its own earlier choices.
HANDED_ON = os.environ.get(VARIABLE)


class Choices(NamedTuple):
    """Plain data, which fits in JSON.

    Attributes:
        gpu: Whether jobs get one.
        tunes: For each feature set with `checkpoint: auto`, whether it has tuned weights.
        kept: The names of the tuned weights that are taken from the results as they are.
        sizes: Each data set's images and texts.
        shards: By "dataset/features".
    """

    gpu: bool
    tunes: dict[str, bool]
    kept: list[str]
    sizes: dict[str, tuple[int, int]]
    shards: dict[str, int]

    def size(self, run: Run) -> Size:
        return Size(*self.sizes[run.dataset]) if run.dataset in self.sizes else size_of(run)

    def shard_count(self, run: Run) -> int:
        """A target may name a run that is not among the config's experiments."""
        chosen = run.data.shards or self.shards.get(f"{run.dataset}/{run.features}")
        return chosen or shards_for(run, self.size(run), gpu=False)

    def applied_to(self, config: Config) -> Config:
        """The config with no `checkpoint: auto` left."""
        features = dict(config.features)
        for name, tunes in self.tunes.items():
            regions = _with_tuning(features[name].encoders()["regions"], tunes)
            features[name] = features[name].model_copy(update={"regions": regions})
        return config.model_copy(update={"features": features})

    def as_environment(self) -> dict[str, str]:
        """In letters that pass through any executor's quoting."""
        return {VARIABLE: base64.b64encode(json.dumps(self._asdict()).encode()).decode()}


def choose(config: Config, paths: Layout, store: Path) -> Choices:
    if HANDED_ON:
        return Choices(**json.loads(base64.b64decode(HANDED_ON)))
    gpu, all_runs = expects_gpu(config.device, store), runs(config)
    tunes = {
        name: gpu or any(_was_tuned(run, paths) for run in all_runs if run.features == name)
        for name, parts in config.features.items()
        if _checkpoint(parts.regions) == TUNED_WITH_GPU
    }
    kept = [name for run in all_runs for name in _kept_weights(run, paths, gpu)]
    one_for_each = {run.dataset: run for run in all_runs}
    sizes = {dataset: size_of(run) for dataset, run in one_for_each.items()}
    shards = {
        f"{run.dataset}/{run.features}": _shards(run, sizes[run.dataset], paths, gpu)
        for run in all_runs
    }
    return Choices(gpu, tunes, kept, dict(sizes), shards)


def is_tuned(settings: EncoderSettings | None) -> bool:
    """Whether the workflow tunes this encoder."""
    return _checkpoint(settings) == TUNED


def is_untuned(run: Run) -> bool:
    """Whether its region encoder could have weights tuned for detection, and has none."""
    regions = run.encoders.get("regions")
    return hasattr(regions, "schedule") and _checkpoint(regions) is None


def tuned_encoders(config: Config) -> list[EncoderSettings]:
    used = (settings for run in runs(config) for settings in run.encoders.values())
    return list(dict.fromkeys(filter(is_tuned, used)))


def tuned_name(settings: EncoderSettings) -> str:
    """Runs that tune an encoder alike share the outcome."""
    return f"{settings.kind}-{digest(settings.as_dict())[:12]}"


def shard_notes(folder: Path) -> Iterator[dict[str, Any]]:
    """The notes of the shards that an encoder has written, in their order."""
    paths = (path for path in folder.glob("*.safetensors") if path.stem.isdigit())
    for path in sorted(paths, key=lambda path: int(path.stem)):
        # The safetensors library would import numpy.
        with suppress(OSError, ValueError, KeyError), path.open("rb") as stream:
            length = min(int.from_bytes(stream.read(8), "little"), path.stat().st_size)
            yield json.loads(json.loads(stream.read(length))["__metadata__"][KEY])


def shard_folder(paths: Layout, run: Run, role: str) -> Path:
    return Path(paths.shard[role].format(**run.names, shard=0)).parent


def _made_with(run: Run, role: str, paths: Layout) -> dict[str, Any]:
    """The parameters of the job that wrote the first shard that is there."""
    notes = next(shard_notes(shard_folder(paths, run, role)), {})
    return dict(notes.get("provenance", {}).get("config", {}))


def _checkpoint(settings: EncoderSettings | None) -> str | None:
    return getattr(settings, "checkpoint", None) if hasattr(settings, "schedule") else None


def _with_tuning(settings: EncoderSettings, tunes: bool) -> EncoderSettings:
    changes = {"checkpoint": TUNED} if tunes else {"checkpoint": None, "tuning": None}
    return settings.model_copy(update=changes)


def _was_tuned(run: Run, paths: Layout) -> bool:
    if "regions" not in run.encoders:
        return False
    tuned = _with_tuning(run.encoders["regions"], True)
    has_weights = Path(paths.kept_tuned.format(name=tuned_name(tuned))).exists()
    return has_weights or _made_with(run, "regions", paths).get("settings") == tuned.as_dict()


def _kept_weights(run: Run, paths: Layout, gpu: bool) -> Iterator[str]:
    """Weights that the results hold are not tuned again where `auto` has no GPU, nor only because
    the results came without the resources folder. Tuning on the user's own data follows it."""
    settings = run.encoders.get("regions")
    if settings is None or _checkpoint(settings) not in (TUNED, TUNED_WITH_GPU):
        return
    name = tuned_name(_with_tuning(settings, True))
    cannot_tune = _checkpoint(settings) == TUNED_WITH_GPU and not gpu
    own_data = (settings.as_dict()["tuning"] or {}).get("data")
    came_alone = not own_data and not Path(paths.tuned.format(name=name)).exists()
    if (cannot_tune or came_alone) and Path(paths.kept_tuned.format(name=name)).exists():
        yield name


def _shards(run: Run, size: Size, paths: Layout, gpu: bool) -> int:
    """The number that the results have is kept, if it suits this data on either kind of device."""
    fewest, most = shards_for(run, size, gpu=True), shards_for(run, size, gpu=False)
    for role in filter(SHARDED.__contains__, run.encoders):
        if fewest <= (earlier := _made_with(run, role, paths).get("shards", 0)) <= most:
            return int(earlier)
    return fewest if gpu else most
