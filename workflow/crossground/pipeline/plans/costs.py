"""What each heavy rule costs for data of some size. benchmarks/costs.py checks these figures.

Times are processor seconds in float32 on one core. docs/full-run.md says which were measured.
"""

from math import ceil
from typing import Any, NamedTuple

from crossground.pipeline.plans.sizes import Size
from crossground.specs.config import Config
from crossground.specs.experiments import Run
from crossground.specs.part_settings import CcaStartSettings, RetrievalData, TrainingSettings
from crossground.specs.parts import EncoderPart, Role

ENCODING_RULES: dict[Role, str] = {
    "images": "encode_images",
    "texts": "encode_texts",
    "proposals": "propose_regions",
    "regions": "encode_regions",
    "phrases": "encode_phrases",
}
SHARDED: tuple[Role, ...] = ("images", "texts", "proposals", "regions")
START_SECONDS, LOADING_SECONDS = 1.5, 4.0  # of any job, and of one that loads a network
GPU_SPEED_UP, THREAD_YIELD = 50, 0.6  # both are assumed, for the part that is matrix products
LONG_JOB_SECONDS = 1000
TOKEN_MEGABYTES = 0.3  # of a picture whose head is tuned: 196 x 768 in float16
UNSTATED_NETWORK_SECONDS, PICTURE_SECONDS = 1.0, 0.01
TUNING_SECONDS, TUNING_PHOTOS, TUNING_PROPOSAL_SECONDS = 20.0, 5011, 0.3
MULTIPLY_ADDS_PER_SECOND = 3.3e10
REGIONS, PHRASES = 108, 14  # of a training image in Flickr30K Entities
WIDE_REGIONS = 4096  # VGG's; no default is wider
FEWEST_SHARDS, USUAL_CORES, MOST_SHARDS = 4, 8, 256
SHORT_SHARD_SECONDS, LONG_SHARD_SECONDS = 60, 1800


class Work(NamedTuple):
    """Of all the `jobs` that a rule has in one experiment. A GPU or more threads shorten
    `matrix_seconds`, and nothing shortens `other_seconds`."""

    matrix_seconds: float = 0.0
    other_seconds: float = 0.0
    jobs: int = 1
    is_long: bool = False  # without a GPU, its jobs get `long_job_threads`

    @property
    def seconds(self) -> float:
        return self.matrix_seconds + self.other_seconds + self.jobs * START_SECONDS

    def job_seconds(self, gpu: bool = False, threads: int = 1) -> float:
        speed = GPU_SPEED_UP if gpu else 1 + THREAD_YIELD * (threads - 1)
        return (self.matrix_seconds / speed + self.other_seconds) / self.jobs + START_SECONDS


def work_of(run: Run, size: Size, shards: int) -> dict[str, Work]:
    """By rule, in the order in which they run. Those of a few seconds at any size are left out."""
    work = {}
    for role in run.encoders:
        if run.parts.record(role).fitted_per_split:
            seeds = len(run.seeds)
            work["fit_topics"] = Work(0, seeds * (5 + 0.015 * _pairs(run, size)), seeds)
        else:
            work[ENCODING_RULES[role]] = encoding(run, role, size, shards if role in SHARDED else 1)
    if run.format.track == "retrieval":
        return work | _retrieval(run, size)
    fitting = {"fit_phrase_encoder": _phrase_fitting(run, size)}
    return fitting | work | (_detection if run.format.every_instance else _localization)(run, size)


def encoding(run: Run, role: Role, size: Size, jobs: int = 1) -> Work:
    count = size.texts if role == "texts" else size.images
    return encoding_of(run.parts.record(role), role, count, jobs)


def encoding_of(part: EncoderPart, role: Role, count: int, jobs: int = 1) -> Work:
    if not part.network:
        return Work(0, count * (part.cost.seconds or PICTURE_SECONDS), jobs)
    reading = 0 if role in ("texts", "phrases") else count * PICTURE_SECONDS
    seconds = part.cost.seconds or UNSTATED_NETWORK_SECONDS
    return Work(count * seconds, reading + jobs * LOADING_SECONDS, jobs)


def tuning(settings: Any) -> dict[str, Work]:
    """For the settings of a region encoder that the workflow tunes."""
    photos = settings.schedule.steps * settings.schedule.images
    seconds = photos * TUNING_SECONDS * (settings.short_side / 600) ** 2
    return {
        "propose_for_tuning": Work(0, TUNING_PHOTOS * TUNING_PROPOSAL_SECONDS),
        "tune_fast_rcnn": Work(seconds, photos * PICTURE_SECONDS + LOADING_SECONDS, is_long=True),
    }


def threads_for(work: Work, config: Config, gpu: bool) -> int:
    """It follows the config and the data alone, since it changes the rounding."""
    return max(config.threads, config.long_job_threads if work.is_long and not gpu else 1)


def encoding_mb(run: Run, role: Role, size: Size, weights_mb: float, gpu: bool = False) -> int:
    """The encoder, and the data set's tables."""
    encoder = encoder_mb(run.parts.record(role), run.config.batch_size, weights_mb, gpu)
    return encoder + ceil(0.004 * sum(size))


def encoder_mb(part: EncoderPart, batch_size: int, weights_mb: float, gpu: bool) -> int:
    """The libraries, the weights as they are loaded, and a batch."""
    libraries = 3000 if gpu else 1000
    return ceil(libraries + 1.5 * weights_mb + batch_size * part.cost.batch_megabytes)


def weight_count(run: Run) -> int:
    """Of a localizer that starts from CCA. The others have few."""
    return getattr(run.variants["main"], "embedding", 0) * (WIDE_REGIONS + _phrase_width(run))


def shards_for(run: Run, size: Size, gpu: bool) -> int:
    """Jobs of up to half an hour, but enough to keep a usual machine's cores busy."""
    roles = [role for role in run.encoders if role in SHARDED]
    works = [(encoding(run, role, size), bool(run.parts.record(role).network)) for role in roles]
    seconds = max((work.job_seconds(gpu and network) for work, network in works), default=0)
    for_cores = min(USUAL_CORES, ceil(seconds / SHORT_SHARD_SECONDS))
    rounds = ceil(seconds / LONG_SHARD_SECONDS / USUAL_CORES)  # a last, partial one idles cores
    count = USUAL_CORES * rounds if rounds > 1 else for_cores
    return min(max(count, FEWEST_SHARDS), MOST_SHARDS)


def _pairs(run: Run, size: Size) -> int:
    """A public data set has one text for each image to rank, whatever more its encoder reads."""
    return size.images if run.format.public else size.texts


def _retrieval(run: Run, size: Size) -> dict[str, Work]:
    """Fitting grows with the rows, and ranking with the test queries times the gallery."""
    assert isinstance(run.data, RetrievalData)
    seeds, share = len(run.seeds), run.data.split.test
    fits = seeds * len(run.matchers)
    texts = _pairs(run, size)
    pair_seconds = size.images * texts * 6e-8  # in both directions
    ranking = 1 + len(run.rerankers) * (share**2 * pair_seconds + 1e-4 * texts)
    work = {
        "fit_matcher": Work(0, fits * (1 + 2e-3 * texts), max(fits, 1)),
        "rank": Work(0, fits * ranking, max(fits, 1)),
    }
    if run.has_classes:
        work["fit_classifiers"] = Work(0, seeds * (1 + 2e-3 * texts), seeds)
    if run.classifies:
        work["fit_classes"] = Work(0, seeds * (0.5 + 2e-3 * size.images), seeds)
    if tuners := run.tuners(has_gpu=False, images=size.images):
        tuning, jobs = (
            seeds * size.images * sum(part.seconds for part in tuners),
            seeds * len(tuners),
        )
        work["tune_images"] = Work(tuning, jobs * LOADING_SECONDS, jobs)
    if run.aligned:
        work["score_all_rows"] = Work(0, pair_seconds)
    return work


def _phrase_fitting(run: Run, size: Size) -> Work:
    """A subset is fitted on all training sentences too."""
    settings = run.encoders["phrases"]
    if any(mark.only_to_fit for mark in settings.needs().values()):
        return Work(0, 1200)  # reading GoogleNews, and a PCA to 6,000 numbers
    images = run.format.public.images if run.format.public else size.images
    return Work(0, LOADING_SECONDS if run.parts.record("phrases").network else 1.2e-3 * images)


def _detection(run: Run, size: Size) -> dict[str, Work]:
    schedule = run.config.localization.detector
    steps = max(schedule.steps, schedule.epochs * size.images)
    return {
        "train_detector": Work(0, LOADING_SECONDS + 0.02 * steps + 0.05 * size.images),
        "score_detector": Work(0, 5 + 0.01 * size.images),
    }


def _localization(run: Run, size: Size) -> dict[str, Work]:
    variants, main, work = list(run.variants.values()), run.variants["main"], {}
    held_out = min(size.images, 1000) if run.format.public else size.images
    held_out = min(held_out, size.images // 7)  # for validation, and as many again for testing
    training = size.images - 2 * held_out
    if main.reads_layout:
        images = run.format.public.images if run.format.public else size.images
        work["fit_layout"] = Work(0, 2.5e-3 * images)
    if main.opinion_model:  # a picture, its distinct phrases and its pooled boxes
        work["second_opinions"] = Work(2 * held_out * 1.3, LOADING_SECONDS)
    if isinstance(main, CcaStartSettings):
        width = _phrase_width(run) + WIDE_REGIONS
        products = training * PHRASES * width**2 + 6 * width**3
        work["fit_cca"] = _training(products / MULTIPLY_ADDS_PER_SECOND, 3e-3 * training, 1)
    for stage, solving in (("bipartite", 1), ("structured", 2.5)):
        matrix = other = 0.0
        for settings in variants:
            epochs = getattr(settings, f"{stage}_epochs")
            passes = epochs * training + (epochs + 2) * held_out
            matrix += passes * _pass_seconds(run, settings)
            other += passes * 4e-3 * solving
        work[f"train_{stage}"] = _training(matrix, other, len(variants))
    methods, testing = len(run.methods), held_out * (_pass_seconds(run, main) / 2 + 0.01)
    return work | {
        "localize": Work(0, methods * (2 + testing), methods),
        "audit_solvers": Work(0, testing + 0.05 * held_out),
        "score_localization": Work(0, methods * 2e-3 * held_out),
    }


def _training(matrix_seconds: float, other_seconds: float, jobs: int) -> Work:
    """More threads pay only where most of a long job is matrix products."""
    is_long = matrix_seconds > max(LONG_JOB_SECONDS * jobs, 4 * other_seconds)
    return Work(matrix_seconds, other_seconds, jobs, is_long)


def _pass_seconds(run: Run, settings: TrainingSettings) -> float:
    """The matrix products for one image in training, forward and backward."""
    if not isinstance(settings, CcaStartSettings):
        return 0.008
    inputs = REGIONS * WIDE_REGIONS + PHRASES * _phrase_width(run)
    return 2.1 * inputs * settings.embedding / MULTIPLY_ADDS_PER_SECOND


def _phrase_width(run: Run) -> int:
    return int(getattr(run.encoders["phrases"], "dimensions", 512))
