"""One failure costs one experiment, and runs with other names do not stand in each other's way."""

import json
import re
import shutil
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

from crossground.pipeline.running.shortfall import without_force
from crossground.runtime.hardware import memory_mb
from crossground.specs.catalogue import find_part
from crossground.store.tables import read_table
from helpers import ROOT, command, planned_jobs
from rehearsal.mirror import mirror

FEATURES = "wikipedia/raw_features.mat"


@pytest.fixture
def server(corpus, tmp_path):
    """It serves Wikipedia's ready features. c.json has those, and the user's own."""
    shutil.copytree(corpus / "wikipedia", tmp_path / "site/wikipedia")
    noise = np.random.default_rng(0).normal(0, 0.1, (16, 2))
    np.save(tmp_path / "x.npy", np.tile(np.eye(2), (8, 1)) + noise)
    (tmp_path / "labels.csv").write_text("label\n" + "a\nb\n" * 8)
    side = {"features": "x.npy", "table": "labels.csv"}
    with mirror(tmp_path / "site") as running:
        names = [
            f"wikipedia/{name}"
            for name in find_part("formats", "wikipedia").public.files["published"]
        ]
        config = {
            "experiments": [
                {"dataset": n, "features": ["published"]} for n in ("wikipedia", "mine")
            ],
            "datasets": {"mine": {"format": "arrays", "images": side, "texts": side}},
            "retrieval": {"matchers": ["c3a"], "seeds": [0]},
            "downloads": {n: {"urls": [f"{running.url}/busy/{n}"], "sha256": None} for n in names},
        }
        (tmp_path / "c.json").write_text(json.dumps(config))
        yield running


def snakemake(folder, *arguments, **options):
    settings = ["-c2", "-s", ROOT / "Snakefile", "--configfile", "c.json"]
    return command("snakemake", *arguments, *settings, cwd=folder, **options)


def test_a_dead_address_costs_one_experiment_and_the_next_run_does_only_that(
    server, tmp_path, page
):
    server.gone, run = {FEATURES}, tmp_path / "results/c"
    failed = snakemake(tmp_path, check=False)
    assert failed.returncode == 1
    assert re.search(rf"Provided resources: .*mem_mb\W+{memory_mb()}", failed.stdout)
    assert set(read_table(run / "metrics/retrieval.parquet")["dataset"]) == {"mine"}
    page.goto((run / "report.html").as_uri())
    assert "mine" in page.inner_text("#queries")
    places = page.inner_text("#missing"), (run / "tables/retrieval.md").read_text(), failed.stdout
    for text in places:
        assert all(s in text for s in ("wikipedia, published", "HTTP 404", "--configfile c.json"))

    server.gone = set()
    second = snakemake(tmp_path).stdout
    assert planned_jobs(second)["download"] == 1 and "dataset=mine" not in second
    assert set(read_table(run / "metrics/retrieval.parquet")["dataset"]) == {"mine", "wikipedia"}
    for name in ("report.html", "tables/retrieval.md"):
        assert "incomplete" not in (run / name).read_text()


def test_two_runs_at_once_share_their_downloads(server, tmp_path):
    def run(name):
        target = f"results/{name}/data/wikipedia/published/images.parquet"
        return snakemake(tmp_path, target, "--config", f"name={name}").stdout

    (third_lock := tmp_path / ".snakemake/locks/0.output.lock").parent.mkdir(parents=True)
    third_lock.write_text("results/three/report.html\n")
    with ThreadPoolExecutor() as pool:
        outputs = list(pool.map(run, ["one", "two"]))
    assert list(third_lock.parent.iterdir()) == [third_lock]
    assert sum("Waiting for another run" in output for output in outputs) == 1
    assert set(server.asked.values()) == {2}  # told to wait, then served


@pytest.mark.parametrize(
    ("given", "advised"),
    [
        ("snakemake -F -c2", "snakemake -c2"),
        ("snakemake --forcerun rank fit_cca -c2", "snakemake -c2"),
    ],
)
def test_the_advised_command_forces_nothing(given, advised):
    assert without_force(given.split()) == advised
