"""What a user should know before a run starts, as far as that needs no network."""

import shutil
from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path
from typing import Literal, NamedTuple

from crossground.data.file_names import ARCHIVES
from crossground.pipeline.checks import needs
from crossground.pipeline.sources import Sources
from crossground.runtime.hardware import find_gpu, memory_mb
from crossground.runtime.precision import choose_precision
from crossground.specs.experiments import runs
from crossground.store.place import VARIABLE, is_writable, nearest_existing

LONG_HOURS = 4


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
    for run in runs(sources.config, "retrieval"):
        if not run.matchers:
            listed = " and ".join(sources.config.retrieval.matchers)
            text = f"No matcher will run: {listed} needs one model for both images and texts."
            yield Finding(
                "warning", ", ".join(run.names.values()), f"{text} Add to retrieval.matchers."
            )
    if sources.generated:
        text = "This run uses generated data: its figures say nothing about real pictures."
        yield Finding("warning", "Data", text)
        return
    estimate = needs.estimate(sources)
    if not machine.submits:
        yield _memory(sources)
    yield from _disks(sources, estimate)
    yield from _local_copies(sources)
    if sources.config.retrieval.image_specificity == "if_installed" and not sources.has_wordnet():
        text = (
            "It is not installed, so image specificity is left out. Install Debian's "
            "wordnet-base, or set retrieval.image_specificity to true to download it."
        )
        yield Finding("warning", "WordNet", text)
    yield _time(estimate, machine, gpu)


def _device(sources: Sources, machine: Machine) -> tuple[Finding, bool]:
    """And whether jobs will have a GPU."""
    asked = sources.config.device
    if machine.submits:
        wanted = asked == "cuda"
        text = (
            "Jobs ask the cluster for GPUs."
            if wanted
            else "No job asks for a GPU; device=cuda does."
        )
        return Finding("ok", "Device", text), wanted
    precision = choose_precision(sources.config.precision, "cpu", "transformer")
    processor = f"Encoding in {precision} on {_cores(machine)}."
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


def _memory(sources: Sources) -> Finding:
    have, need = memory_mb() / 1000, needs.largest_job_mb(sources) / 1000
    text = f"{have:.1f} GB; the largest job needs up to {need:.1f} GB."
    if have >= need:
        return Finding("ok", "Memory", text)
    remedy = "Use a larger machine, or drop the paper features or localization from experiments."
    return Finding("fault", "Memory", f"{text} {remedy}")


def _disks(sources: Sources, estimate: needs.Estimate) -> Iterator[Finding]:
    """One finding for each file system that the run writes to."""
    downloads = needs.missing_downloads(sources)
    models = needs.MODEL_GB * len(needs.missing_models(sources))
    features = sum(
        max(0, size - sum(p.stat().st_size for p in sources.store.glob(f"{start}-*/[0-9]*")) / 1e9)
        for start, size in estimate.feature_gb.items()
    )
    exported = 0 if Path(sources.paths.results, "models").exists() else len(runs(sources.config))
    wanted = [
        (sources.store, features, f"feature_store or {VARIABLE}"),
        (
            Path(sources.paths.resources),
            sum(needs.DOWNLOAD_GB.get(name, 0) for name in downloads) + 2 * models,
            "resources_dir",
        ),
        (Path(sources.paths.results), needs.MODEL_GB * exported, "another working folder"),
    ]
    disks = defaultdict(list)
    for folder, size, setting in wanted:
        if size and not is_writable(folder):
            yield Finding("fault", "Disk", f"{folder} cannot be written. Use {setting}.")
        else:
            disks[nearest_existing(folder).stat().st_dev].append((folder, size, setting))
    for own in disks.values():
        free = shutil.disk_usage(nearest_existing(own[0][0])).free / 1e9
        need, places = sum(size for _, size, _ in own), ", ".join(str(row[0]) for row in own)
        text = f"{free:.1f} GB free for {places}; the run needs about {need:.1f} GB more."
        largest = max(own, key=lambda row: row[1])
        remedy = f" Free some, or move {largest[0]} to another disk with {largest[2]}."
        yield (
            Finding("ok", "Disk", text) if free > need else Finding("fault", "Disk", text + remedy)
        )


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
            found, expected = needs.images_among(names), needs.image_count(run) or 0
            if run.form == "raw" and found < expected:
                lacking.append(f"images: it has {found:,} of the data set's {expected:,}")
        if lacking:
            remedy = "Complete it (docs/data.md), move it away to download, or drop the experiment."
            yield Finding("fault", topic, f"{local} lacks {', '.join(lacking)}. {remedy}")
        else:
            yield Finding("ok", topic, f"Local copy in {local}.")


def _time(estimate: needs.Estimate, machine: Machine, gpu: bool) -> Finding:
    work = estimate.other_hours + estimate.network_hours * (not gpu)
    hours = max(work / machine.cores, estimate.longest_hours * (not gpu))
    text = f"About {_span(hours)} on {_cores(machine)}"
    if machine.submits:
        text = f"About {_span(work)} of processor time"
    text += ", from an empty feature store and without downloads."
    if gpu:
        text += f" The GPU does what would take one core {_span(estimate.network_hours)} more."
    if estimate.unsized:
        text += f" That leaves out the encoding of {', '.join(estimate.unsized)}, of unknown size."
    if gpu or machine.submits or hours < LONG_HOURS:
        return Finding("ok", "Time", text)
    remedy = "config/subset.yaml (--preset subset) is the size for a small machine."
    if estimate.longest_hours >= LONG_HOURS:
        remedy += (
            f" Tuning Fast R-CNN is one job of {_span(estimate.longest_hours)}; "
            "features: {paper: {regions: {checkpoint: null}}} leaves it out."
        )
    return Finding("warning", "Time", f"No GPU was found. {text} {remedy}")


def _cores(machine: Machine) -> str:
    return f"{machine.cores} core{'s' * (machine.cores > 1)}"


def _span(hours: float) -> str:
    if hours >= 100:
        return f"{hours / 24:.0f} days"
    return f"{hours:.1f} hours" if hours >= 1 else f"{max(2, round(60 * hours))} minutes"
