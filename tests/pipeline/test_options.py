"""One reading of the command line, for `run`, `check` and `snakemake`."""

from pathlib import Path

import pytest

from crossground.pipeline.options import read_options, snakemake_arguments
from crossground.specs.experiments import runs, seeds_of
from crossground.specs.loading import load_config
from helpers import ROOT, refusal


@pytest.fixture
def options(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)

    def read(*words, **files):
        for name, text in files.items():
            Path(name).parent.mkdir(exist_ok=True)
            Path(f"{name}.yaml").write_text(text)
        paths = [Path(f"{name}.yaml") for name in files]
        return read_options(snakemake_arguments(paths, list(map(str, words))))

    return read


def test_values_mean_what_they_would_in_a_file(options):
    settings = ["retrieval={relevance: null, image_specificity: false}", "name=007", "threads=3"]
    config = options("--config", *settings).config
    assert (config.retrieval.relevance, config.retrieval.image_specificity) == (None, False)
    assert (config.name, config.threads) == ("007", 3)
    assert load_config({"name": 20261229}).name == "20261229"


@pytest.mark.parametrize(
    ("words", "cores", "submits"),
    [("--profile=slurm", 1, True), ("--profile slurm", 1, True), ("-j3", 3, False)],
)
def test_cores_and_profiles(options, words, cores, submits):
    assert options(*words.split())[1:] == (cores, submits)


def test_several_files_after_one_option(options):
    Path("more.yaml").write_text("batch_size: 3")
    config = options("more.yaml", first="batch_size: 2\nthreads: 2").config
    assert (config.batch_size, config.threads) == (3, 2)


@pytest.mark.parametrize(
    ("files", "name"),
    [
        ({"birds": "seed: 1"}, "birds"),
        ({"shoes/config": "seed: 1"}, "shoes-config"),
        ({"full": "seed: 1"}, "my-full"),
        ({"site": "device: cpu"}, "full"),
        ({"site": "device: cpu", "birds": "seed: 1"}, "birds"),
        ({"birds": "name: mine", "more": "seed: 1"}, "mine"),
    ],
)
def test_a_config_without_a_name_has_results_of_its_own(options, files, name):
    assert options(**files).config.name == name


def test_a_users_seeds_beat_the_built_in_ones(options):
    demo, subset = (ROOT / f"config/{name}.yaml" for name in ("demo", "subset"))
    assert seeds_of(options(demo).config, "wikipedia") == [0]
    assert seeds_of(options(demo, "-C", "retrieval={seeds: [1, 2]}").config, "wikipedia") == [1, 2]
    config = options(subset, "--config", "seed=5").config
    assert runs(config, "localization")[0].training_seeds == [5]
    both = {"retrieval": {"seeds": [1, 2]}, "datasets": {"wikipedia": {"seeds": [3]}}}
    assert seeds_of(load_config(both), "wikipedia") == [3]
    given = {"datasets": {"wikipedia": {"split": {"test": 0.5}}}}
    assert "standard split" in refusal(load_config, given)
