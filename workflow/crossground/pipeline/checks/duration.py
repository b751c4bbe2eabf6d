"""How long a run will take on a machine."""

from math import ceil
from pathlib import Path
from typing import Any, NamedTuple

from crossground.pipeline.checks import needs
from crossground.pipeline.layout import Layout
from crossground.pipeline.plans import costs
from crossground.pipeline.plans.choices import shard_folder, shard_notes, tuned_name
from crossground.pipeline.plans.costs import ENCODING_RULES, SHARDED, Work
from crossground.pipeline.plans.sources import Sources
from crossground.specs.experiments import Run, runs
from crossground.specs.parts import Role

READING_SECONDS = {"retrieval": 3e-3, "localization": 1.5e-3}  # for each image of the whole set
EXPERIMENT_SECONDS = 15  # its figures, its export, and its share of the report
BEFORE_TRAINING = {*ENCODING_RULES.values(), "fit_phrase_encoder", "fit_layout"}


class Duration(NamedTuple):
    """All are in hours.

    Attributes:
        total: From the start to the report.
        processor: The work of the processor's cores together.
        gpu: What a GPU does, as one core's time.
        tuning: How long tuning Fast R-CNN takes.
        at_once: How many encoding jobs the cores and the memory allow together.
    """

    total: float
    processor: float
    gpu: float
    tuning: float
    at_once: int


def work_by_run(sources: Sources, reusing: bool = True) -> dict[tuple[str, str], dict[str, Work]]:
    """Each experiment's work, by rule. What several experiments share counts for the first.

    With `reusing`, public data's features count as done where a run in this folder has them.
    """
    found, shared = {}, set[Any]()
    for run in runs(sources.config):
        size = sources.choices.size(run)
        work = costs.work_of(run, size, sources.choices.shard_count(run))
        for role in run.encoders:
            if (rule := ENCODING_RULES[role]) in work:
                key = needs.features_key(run, role)
                done = 1 if key in shared else _share_done(sources, run, role) if reusing else 0
                shared.add(key)
                matrix, other = work[rule].matrix_seconds, work[rule].other_seconds
                work[rule] = work[rule]._replace(
                    matrix_seconds=matrix * (1 - done) / needs.speed_up(run, role),
                    other_seconds=other * (1 - done),
                )
        for settings in needs.still_to_tune(sources):
            if settings in run.encoders.values() and tuned_name(settings) not in shared:
                shared.add(tuned_name(settings))
                work = costs.tuning(settings) | work
        if run.dataset not in shared:
            shared.add(run.dataset)
            images = run.format.public.images if run.format.public else size.images
            work = {"read": Work(0, images * READING_SECONDS[run.format.track])} | work
        found[run.dataset, run.features] = work | {"report": Work(0, EXPERIMENT_SECONDS)}
    return found


def duration(sources: Sources, cores: int, memory_mb: int, gpu: bool) -> Duration:
    """Encoding fills the cores that the memory allows. The dearest experiment runs last, so its
    training leaves cores idle; and no run is shorter than its longest chain of jobs."""
    config, by_run = sources.config, work_by_run(sources)
    at_once = max(1, min(cores // config.threads, memory_mb // needs.encoding_job_mb(sources)))

    def alone(rule: str, work: Work) -> float:
        """The seconds that the rule's jobs take when they have the machine to themselves."""
        threads = min(costs.threads_for(work, config, gpu), cores)
        together = at_once if rule in ENCODING_RULES.values() else cores // threads
        if gpu and work.matrix_seconds:
            together = 1
        return work.job_seconds(gpu, threads) * ceil(work.jobs / together)

    def among_others(rule: str, work: Work) -> float:
        if gpu or work.is_long:
            return alone(rule, work) if work.matrix_seconds else work.seconds / cores
        threads = min(config.threads, cores)
        together = at_once if rule in ENCODING_RULES.values() else cores // threads
        return work.job_seconds(threads=threads) * work.jobs / together

    steps = [step for work in by_run.values() for step in work.items()]
    chains = [sum(alone(*step) for step in work.items()) for work in by_run.values()]
    last = list(by_run.values())[chains.index(max(chains))]
    ending = [step for step in last.items() if step[0] not in BEFORE_TRAINING]
    idle = sum(alone(*step) - among_others(*step) for step in ending)
    total = max(sum(among_others(*step) for step in steps) + idle, *chains)
    on_gpu = sum(work.matrix_seconds for _, work in steps) if gpu else 0
    processor = sum(work.seconds for _, work in steps) - on_gpu
    tuning = sum(alone(rule, work) for rule, work in steps if rule == "tune_fast_rcnn")
    return Duration(total / 3600, processor / 3600, on_gpu / 3600, tuning / 3600, at_once)


def _share_done(sources: Sources, run: Run, role: Role) -> float:
    """A user's own files may have changed since, so they never count as done."""
    stored = any(sources.store.glob(f"{role}-{run.parts.record(role).name}-*/[0-9]*"))
    if not (run.format.public and role in SHARDED and stored):
        return 0
    settings, counts = run.encoders[role].as_dict(), [0]
    for results in Path("results").glob("*/features"):
        paths = Layout(results.parent.name, sources.config.resources_dir, generated=False)
        counts.append(
            sum(
                len(notes["ids"])
                for notes in shard_notes(shard_folder(paths, run, role))
                if notes["provenance"].get("config", {}).get("settings") == settings
            )
        )
    size = sources.choices.size(run)
    return min(1, max(counts) / (size.texts if role == "texts" else size.images))
