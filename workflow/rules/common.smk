# The config, and the functions that the rules share.

import os
import posixpath
import sys
from pathlib import Path

# In a checkout the library need not be installed, here or in a rule's conda environment.
LIBRARY = Path(str(workflow.current_basedir)).parent
if (LIBRARY / "crossground").is_dir():
    sys.path.insert(0, str(LIBRARY))
    inherited = filter(None, [os.getenv("PYTHONPATH")])
    os.environ.update(PYTHONPATH=os.pathsep.join([str(LIBRARY), *inherited]))

from crossground.errors import InputError
from crossground.planning import experiments
from crossground.planning.code import code_fingerprint as code
from crossground.planning.config import load_config
from crossground.planning.hardware import expects_gpu
from crossground.planning.inputs import Inputs
from crossground.planning.locations import folder_fingerprint
from crossground.planning.notices import captioned_datasets, notices

try:
    config.update(load_config(config))
    INPUTS = Inputs(config)
    RETRIEVAL = experiments.runs(config, "retrieval")
    LOCALIZATION = experiments.runs(config, "localization")
    for dataset, features in RETRIEVAL + LOCALIZATION:
        INPUTS.roots(dataset, experiments.form_of(features))
    CAPTIONED = captioned_datasets(INPUTS)
    if CAPTIONED:
        INPUTS.wordnet()
except InputError as error:
    raise WorkflowError(str(error)) from None

OUT, RESOURCES = INPUTS.results, INPUTS.resources
STUDY = config["retrieval"]["human_study"]
GPU = expects_gpu(config["device"])
# Sums depend on the number of threads, so on a CPU it must not follow --cores.
THREADS = config["threads"]
FEEDING_THREADS = max(THREADS, 4) if GPU else THREADS
# One job at a time on this machine's GPU, unless a profile or --resources allows more.
if "gpu" not in workflow.global_resources:
    workflow.register_resource("gpu", 1)


wildcard_constraints:
    dataset=r"[\w-]+",
    features=r"[\w-]+",
    form="raw|published",
    matcher=r"\w+",
    method=r"\w+",
    variant=r"\w+",
    name=r"[\w-]+",
    seed=r"\d+",
    shard=r"\d+",


onstart:
    for notice in notices(INPUTS, GPU):
        logger.warning(notice)
    # Under a rate limit, Snakemake 9.27 keeps a timer for every job that has ended, and 150 of them
    # take half a core. No run reaches the default of 100 jobs a second, so that limit is lifted.
    limit = getattr(workflow.scheduler, "job_rate_limiter", None)
    if limit and (limit.max_jobs, limit.timespan) == (100, 1):
        workflow.scheduler.job_rate_limiter = None


def log_of(rule, *wildcards):
    return f"{OUT}/logs/{job_name(rule, wildcards)}.log"


def benchmark_of(rule, *wildcards):
    return f"{OUT}/benchmarks/{job_name(rule, wildcards)}.tsv"


def job_name(rule, wildcards):
    return posixpath.join(rule, *(f"{{{name}}}" for name in wildcards))


def growing(amount):
    """A resource that doubles with each retry."""
    return lambda wildcards, attempt: amount * 2 ** (attempt - 1)


def dataset_of(wildcards):
    return config["datasets"][wildcards.dataset]


def part(role):
    return lambda wildcards: config["features"][wildcards.features][role]


def assets(role):
    return lambda wildcards: INPUTS.assets(part(role)(wildcards))


def code_with_part(script, role):
    return lambda wildcards: code(script, f"encoders.{role}.{part(role)(wildcards)['kind']}")


def shard_count(wildcards):
    return experiments.shards_of(config, wildcards.dataset)


def shard_files(dataset, features, role):
    numbers = range(experiments.shards_of(config, dataset))
    return [f"{OUT}/features/{dataset}/{features}/{role}/{n}.safetensors" for n in numbers]


def shards(role):
    return lambda wildcards: shard_files(wildcards.dataset, wildcards.features, role)


def reader_settings(wildcards):
    """The part of a data set's config that its reader sees."""
    later = ("shards", "seeds", "split")
    return {key: value for key, value in dataset_of(wildcards).items() if key not in later}


def reader_code(script):
    return lambda wildcards: code(script, f"datasets.formats.{dataset_of(wildcards)['format']}")


def generated_corpus(wildcards):
    return INPUTS.corpus if INPUTS.generated else []


def local_model(wildcards):
    """A fingerprint of the model's files if they are the user's own."""
    source = Path(INPUTS.model_source(wildcards.name))
    return None if INPUTS.generated else folder_fingerprint(source, ("",))


def own_proposals(wildcards):
    given = config["features"][wildcards.features].get("proposals")
    return expand(rules.propose_regions.output, **wildcards) if given else []
