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

from crossground.encoders.catalogue import record_of
from crossground.errors import InputError
from crossground.pipeline import experiments
from crossground.pipeline.code import code_fingerprint as code
from crossground.specs.loading import load_config
from crossground.pipeline.sources import Sources
from crossground.pipeline.checks.notices import captioned_datasets
from crossground.pipeline.shortfall import Shortfall
from crossground.pipeline.watch import watch_token

try:
    config.update(load_config(config))
    SOURCES = Sources(config)
    RETRIEVAL = experiments.runs(config, "retrieval")
    LOCALIZATION = experiments.runs(config, "localization")
    for dataset, features in RETRIEVAL + LOCALIZATION:
        SOURCES.roots(dataset, experiments.form_of(features))
    CAPTIONED = captioned_datasets(SOURCES)
    if CAPTIONED:
        SOURCES.wordnet()
except InputError as error:
    raise WorkflowError(str(error)) from None

OUT, RESOURCES = SOURCES.results, SOURCES.resources
SHORTFALL = Shortfall.inherited()
STUDY = config["retrieval"]["human_study"]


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


def log_of(rule, *wildcards):
    return f"{OUT}/logs/{job_name(rule, wildcards)}.log"


def benchmark_of(rule, *wildcards):
    return f"{OUT}/benchmarks/{job_name(rule, wildcards)}.tsv"


def job_name(rule, wildcards):
    return posixpath.join(rule, *(f"{{{name}}}" for name in wildcards))


def finished(paths):
    """All of them, except when the results of a run that failed in part are gathered."""
    missing = set(SHORTFALL.files)
    return [path for path in paths if path not in missing]


def dataset_of(wildcards):
    return config["datasets"][wildcards.dataset]


def part(role):
    return lambda wildcards: config["features"][wildcards.features][role]


def timeless(paths):
    """The time of a user's file says nothing; a parameter of the rule follows its contents."""
    if isinstance(paths, dict):
        return {name: timeless(path) for name, path in paths.items()}
    if isinstance(paths, list):
        return [timeless(path) for path in paths]
    return paths if SOURCES.is_made(paths) else ancient(paths)


def watched(output):
    return lambda wildcards: watch_token(output.format(**wildcards), SOURCES.store)


def assets(role):
    return lambda wildcards: timeless(SOURCES.assets(part(role)(wildcards)))


def record(role):
    return lambda wildcards: record_of(role, part(role)(wildcards)["kind"])


def encoder_state(role):
    """What decides an encoder's output besides its settings and code."""
    return lambda w: {
        "version": record(role)(w).version,
        "precision": config["precision"] if record(role)(w).network else None,
        "files": SOURCES.contents(SOURCES.assets(part(role)(w)).values()),
    }


def roots(form):
    return lambda wildcards: timeless(SOURCES.roots(wildcards.dataset, form))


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
    return lambda wildcards: code(script, f"data.formats.{dataset_of(wildcards)['format']}")


def generated_corpus(wildcards):
    return SOURCES.corpus if SOURCES.generated else []


def local_model(wildcards):
    """A digest of the model's files if they are the user's own."""
    source = SOURCES.model_source(wildcards.name)
    return SOURCES.contents([source]) if Path(source).is_dir() else None


def own_proposals(wildcards):
    """All shards of them, so that one GPU job can encode every shard's regions."""
    given = config["features"][wildcards.features].get("proposals")
    return shards("proposals")(wildcards) if given else []
