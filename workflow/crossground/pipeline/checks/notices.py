"""What a user should know before a run starts, as far as that needs no network."""

import shutil
from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path
from typing import Literal, NamedTuple

from crossground.data.file_names import ARCHIVES
from crossground.errors import counted
from crossground.pipeline.checks import needs
from crossground.pipeline.checks.duration import duration
from crossground.pipeline.plans.choices import TUNED, is_untuned
from crossground.pipeline.plans.sources import Sources
from crossground.runtime.hardware import device_kind, find_gpu, memory_mb
from crossground.specs.experiments import runs
from crossground.store.place import VARIABLE, is_writable, nearest_existing, writable_store

LONG_HOURS, LARGE_GB = 4, 10


class Finding(NamedTuple):
    """A `fault` will stop some of the run. Its text, like a warning's, names the remedy."""

    level: Literal["ok", "warning", "fault"]
    topic: str
    text: str

    def __str__(self) -> str:
        return f"{self.topic}: {self.text}"


class Machine(NamedTuple):
    """With `submits`, this is a cluster's login node, whose memory and GPU say nothing."""

    cores: int
    submits: bool = False


def findings(sources: Sources, machine: Machine) -> Iterator[Finding]:
    device, gpu = _device(sources, machine)
    yield device
    yield from _tuning(sources)
    if sources.generated:
        text = "This run uses generated data: its figures say nothing about real pictures."
        yield Finding("warning", "Data", text)
        return
    if not machine.submits:
        yield _memory(sources)
    yield from _disks(sources)
    yield from _local_copies(sources)
    if sources.config.retrieval.image_specificity == "if_installed" and not sources.has_wordnet():
        text = (
            "It is not installed, so image specificity is left out. Install Debian's "
            "wordnet-base, or set retrieval.image_specificity to true to download it."
        )
        yield Finding("warning", "WordNet", text)
    yield _time(sources, machine, gpu)


def _device(sources: Sources, machine: Machine) -> tuple[Finding, bool]:
    """And whether jobs will have a GPU."""
    asked = device_kind(sources.config.device)
    if machine.submits:
        wanted = sources.choices.gpu
        text = (
            "Jobs ask the cluster for GPUs."
            if wanted
            else "No job asks for a GPU; device=cuda does."
        )
        return Finding("ok", "Device", text), wanted
    processor = f"Encoding on {_cores(machine)}."
    if asked == "cpu":
        return Finding("ok", "Device", processor), False
    gpu = find_gpu(sources.store)
    if gpu.kind and asked in ("auto", gpu.kind):
        return Finding("ok", "Device", f"{gpu.kind}: {gpu.name}"), True
    if asked != "auto":
        cause = gpu.fault or "no such GPU was found. Use device: auto, or install its driver."
        return Finding("fault", "Device", f"It is set to {asked}, but {cause}"), False
    if gpu.fault:
        return Finding("warning", "Device", f"Using the CPU, since {gpu.fault}"), False
    return Finding("ok", "Device", f"No GPU. {processor}"), False


def _tuning(sources: Sources) -> Iterator[Finding]:
    """What `checkpoint: auto` has chosen."""
    chosen = sources.choices.tunes
    used = {run.features: run for run in runs(sources.config, "localization")}
    for name in filter(chosen.__contains__, used):
        if is_untuned(used[name]):
            text = (
                f"Without a GPU it is not tuned for detection, so the {name} regions come from "
                "ImageNet's weights, and their results are marked. To tune it anyway, which takes "
                f'days, set features: {{{name}: {{regions: {{checkpoint: "{TUNED}"}}}}}}.'
            )
            yield Finding("warning", "Fast R-CNN", text)
        elif not sources.choices.gpu:
            text = (
                f"The {name} regions keep the tuned weights that this run's results were made with."
            )
            yield Finding("ok", "Fast R-CNN", text)


def _memory(sources: Sources) -> Finding:
    have, need = memory_mb() / 1000, needs.largest_job_mb(sources) / 1000
    text = f"{have:.1f} GB; the largest job needs up to {need:.1f} GB."
    if have >= need:
        return Finding("ok", "Memory", text)
    remedy = "Use a larger machine, or drop the paper features or localization from experiments."
    return Finding("fault", "Memory", f"{text} {remedy}")


def _disks(sources: Sources) -> Iterator[Finding]:
    """One finding for each file system that the run writes to."""
    resources, results = Path(sources.paths.resources), Path(sources.paths.results)
    lacking = {
        start: max(
            0, size - sum(p.stat().st_size for p in sources.store.glob(f"{start}-*/[0-9]*")) / 1e9
        )
        for start, size in needs.feature_gb(sources).items()
    }
    fetched = sum(needs.DOWNLOAD_GB.get(name, 0) for name in needs.missing_downloads(sources))
    fetched += needs.TUNED_GB * len(needs.still_to_tune(sources))
    # Weights are linked from Hugging Face's cache and into the exports, but only on one disk.
    fetched += needs.MODEL_GB * len(needs.missing_models(sources))
    made = needs.trained_gb(sources)
    if _disk_of(results) != _disk_of(resources):
        made += needs.MODEL_GB * len(runs(sources.config))
    wanted = [
        (writable_store(sources.store), sum(lacking.values()), f"feature_store or {VARIABLE}"),
        (resources, fetched, "resources_dir"),
        (results, 0 if (results / "models").exists() else made, "another working folder"),
    ]
    regions = sum(size for start, size in lacking.items() if start.startswith("regions-"))
    disks = defaultdict(list)
    for folder, size, setting in wanted:
        if size and not is_writable(folder):
            yield Finding("fault", "Disk", f"{folder} cannot be written. Use {setting}.")
        else:
            disks[_disk_of(folder)].append((folder, size, setting))
    for rows in disks.values():
        free = shutil.disk_usage(nearest_existing(rows[0][0])).free / 1e9
        need, places = sum(size for _, size, _ in rows), ", ".join(str(row[0]) for row in rows)
        text = f"{free:.1f} GB free for {places}; the run needs about {need:.1f} GB more."
        if regions >= LARGE_GB and wanted[0] in rows:
            text += f" The regions' vectors are {regions:.0f} GB of that (docs/full-run.md#disk)."
        if free > need:
            yield Finding("ok", "Disk", text)
        else:
            largest, _, setting = max(rows, key=lambda row: row[1])
            remedy = f"Free some, or move {largest} to another disk with {setting}."
            yield Finding("fault", "Disk", f"{text} {remedy}")


def _disk_of(folder: Path) -> int:
    return nearest_existing(folder).stat().st_dev


def _local_copies(sources: Sources) -> Iterator[Finding]:
    for run in needs.distinct_data(sources):
        if not (public := run.format.public):
            continue
        local, topic = sources.local_copy(run.dataset), f"{run.dataset}, {run.form}"
        if local is None:
            text = f"No local copy; downloads go to {sources.paths.resources}/downloads."
            yield Finding("ok", topic, text)
            continue
        lacking = []
        if (names := needs.names_in(local)) is not None:
            files = public.files[run.form]
            lacking = [n for n in files if "." in n and not n.endswith(ARCHIVES) and n not in names]
            found, expected = needs.images_among(names), needs.image_count(run)
            if run.form == "raw" and found < expected:
                lacking.append(f"images: it has {found:,} of the data set's {expected:,}")
        if lacking:
            remedy = (
                "Add those (docs/data.md), or move the folder away so that the run downloads the "
                "data, or leave the experiment out."
            )
            yield Finding("fault", topic, f"{local} lacks {', '.join(lacking)}. {remedy}")
        else:
            yield Finding("ok", topic, f"Local copy in {local}.")


def _time(sources: Sources, machine: Machine, gpu: bool) -> Finding:
    cores = sources.config.long_job_threads if machine.submits else machine.cores
    hours = duration(sources, cores, memory_mb(), gpu)
    if machine.submits:
        text = f"About {_span(hours.processor)} of processor time, without downloads."
    else:
        text = f"About {_span(hours.total)} on {_cores(machine)}, without downloads."
    if gpu:
        text += f" The GPU takes over work that would keep one core busy for {_span(hours.gpu)}."
    else:
        if hours.tuning:
            text += f" Tuning Fast R-CNN is one job of {_span(hours.tuning)}."
        if not machine.submits and hours.at_once < cores // sources.config.threads:
            text += f" There is memory for only {counted(hours.at_once, 'encoding job')} at once."
    text += " It takes less time if the feature store already holds some of these features."
    if gpu or machine.submits or hours.total < LONG_HOURS:
        return Finding("ok", "Time", text)
    remedy = "config/subset.yaml (--preset subset) is the size for a small machine."
    return Finding("warning", "Time", f"{text} {remedy}")


def _cores(machine: Machine) -> str:
    return counted(machine.cores, "core")


def _span(hours: float) -> str:
    if hours >= 48:
        return f"{hours / 24:.1f} days"
    return f"{hours:.1f} hours" if hours >= 1 else f"{max(2, round(60 * hours))} minutes"
