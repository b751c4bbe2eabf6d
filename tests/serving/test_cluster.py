"""A command's encoding as Snakemake jobs. tests/cluster/slurm_command.sh does it on Slurm."""

import numpy as np
import pytest
from PIL import Image

from crossground import Cluster, Labeller, Searcher
from crossground.api import cluster
from crossground.encoders.stored import text_vectors
from crossground.pipeline.jobs.handed_items import encode_share
from crossground.pipeline.plans.command_jobs import HandedWork, job_count
from helpers import refusal


@pytest.fixture
def handed(monkeypatch):
    """Does three jobs' work in this process, and lists the role and count of each hand-over."""
    seen = []

    def run_in(_, folder):
        with monkeypatch.context() as patch:
            patch.chdir(folder)
            seen.append((HandedWork.read().role, HandedWork.read().count))
            token = cluster.SPREADER.set(None)
            for shard in range(3):
                encode_share(shard, 3, "cpu", 1)
            cluster.SPREADER.reset(token)
        return 0

    monkeypatch.setattr(cluster._Jobs, "_run_in", run_in)
    monkeypatch.setattr(cluster, "LEAST_SECONDS", 0.2)
    return seen


def scores(searcher, photos):
    return {hit.id: hit.score for hit in searcher.search("a red bus", folder=photos)}


@pytest.mark.slow
def test_jobs_give_one_processs_answer(searcher, model, photos, tmp_path, monkeypatch, capfd):
    monkeypatch.setattr(cluster, "LEAST_SECONDS", 1)
    monkeypatch.chdir(tmp_path)
    (photos / "broken.png").write_text("no picture")
    spread = Searcher(model, "cpu", "other-store")
    with Cluster("default"):
        index = spread.index("photos")
    assert spread.model.images.namespace.encoded == 0  # so the jobs did all of it
    assert list(index.skipped) == ["broken.png"] and not capfd.readouterr().out
    assert scores(spread, photos) == pytest.approx(scores(searcher, photos), abs=1e-5)
    assert searcher.model.images.namespace.encoded == 6
    assert not list((tmp_path / "other-store/jobs").iterdir())


def test_only_what_is_new_is_handed_over(searcher, photos, handed):
    texts = searcher.model.texts
    with Cluster("slurm"):
        searcher.index(photos)
        searcher.index(photos)
        for colour in ("pink", "grey"):
            Image.new("RGB", (40, 30), colour).save(photos / f"{colour}.png")
        assert len(searcher.index(photos)) == 8
        text_vectors(texts, ["a", "b", "a"])
        found = text_vectors(texts, ["a", "b", "c", "red bus"])
    assert handed == [("images", 6), ("images", 2), ("texts", 2), ("texts", 2)]
    assert "encoder" not in vars(searcher.model.images) and texts.namespace.encoded == 0
    assert np.allclose(found, texts.encoder.encode(["a", "b", "c", "red bus"]), atol=1e-5)


def test_label_takes_its_regions_from_the_jobs(detector, photos, tmp_path, handed):
    labeller = Labeller(detector, "cpu", tmp_path / "store")
    with Cluster("slurm"):
        labeller.label(photos, tmp_path / "boxes.json", ["bus"])
    assert handed == [("regions", 6)] and labeller._model.regions.namespace.encoded == 0


def test_without_a_profile_or_several_gpus_no_job_starts(searcher, photos, handed, monkeypatch):
    with Cluster():
        searcher.index(photos)
    assert not handed
    monkeypatch.setattr(recipe := searcher.model.images, "device", "cuda")
    for cards, count, takes in (("0", 10**6, False), ("2,5", 10, False), ("2,5", 10**6, True)):
        monkeypatch.setenv("CUDA_VISIBLE_DEVICES", cards)
        assert Cluster()._jobs.takes(recipe, count) is takes


def test_a_failure_names_its_cause_and_its_logs(searcher, photos, handed, monkeypatch):
    def run_in(_, folder):
        (folder / "logs").mkdir()
        (folder / "logs/0.log").write_text("Error: the disk is full\n")
        return 1

    monkeypatch.setattr(cluster._Jobs, "_run_in", run_in)
    with Cluster("slurm"):
        for _ in range(2):
            message = refusal(searcher.index, photos)
    (kept,) = (searcher.model.images.store / "jobs").iterdir()
    assert "the disk is full" in message and str(kept) in message
    assert "not a Snakemake profile" in refusal(Cluster, "slurn")


@pytest.mark.parametrize(("seconds", "jobs"), [(5, 2), (600, 10), (3e5, 256), (1.8e6, 1000)])
def test_small_work_has_short_jobs_and_large_work_has_bounded_ones(seconds, jobs):
    assert job_count(seconds) == jobs
