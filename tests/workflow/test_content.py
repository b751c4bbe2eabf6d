"""Reruns follow what files hold, and features are found again under any name or place."""

import os
import re
import shutil

import numpy as np
import pandas as pd
import pytest
import yaml

from crossground import Searcher
from crossground.demo.networks import write_seeded_network
from crossground.demo.pictures import draw_pictures
from crossground.store.arrays import read_arrays
from crossground.store.tables import read_table
from helpers import ROOT, command, planned_jobs

CONFIG = {
    "name": "first",
    "experiments": [{"dataset": "shop", "features": ["classic"]}],
    "datasets": {"shop": {"format": "table", "path": "shop/rows.csv", "shards": 1}},
    "features": {"classic": {"images": {"model": "networks/small"}}},
    "retrieval": {"matchers": ["c3a"], "seeds": [0]},
}
MODEL = "results/first/models/retrieval/shop/classic"


def snakemake(folder, *arguments):
    options = ["-c2", "-s", ROOT / "Snakefile", "--configfile", "c.yaml"]
    return command("snakemake", *arguments, *options, cwd=folder).stdout


@pytest.fixture(scope="module")
def finished(tmp_path_factory):
    folder, rows = tmp_path_factory.mktemp("project"), []
    (folder / "shop").mkdir()
    for number, (label, image, captions) in enumerate(draw_pictures(np.random.default_rng(0), 5)):
        image.save(folder / f"shop/{number}.png")
        rows.append({"image": f"{number}.png", "text": captions[0], "label": label})
    pd.DataFrame(rows).to_csv(folder / "shop/rows.csv", index=False)
    write_seeded_network(folder / "networks/small", "test_resnet", 0, 32)
    (folder / "c.yaml").write_text(yaml.safe_dump(CONFIG))
    snakemake(folder, MODEL)
    return folder


@pytest.fixture
def project(finished, tmp_path):
    """The finished project, moved: its old place is gone during the test."""
    shutil.copytree(finished, tmp_path / "moved")
    finished.rename(hidden := finished.with_name("hidden"))
    yield tmp_path / "moved"
    hidden.rename(finished)


def test_moving_touching_and_a_stray_picture_rerun_nothing(project):
    for path in [*project.glob("shop/*"), *project.glob("networks/*/*")]:
        path.touch()
    shutil.copy(project / "shop/0.png", project / "shop/stray.png")
    assert "Nothing to be done" in snakemake(project, MODEL, "-n")
    paths = [hit.content for hit in Searcher(project / MODEL).search("a dog")]
    paths += list(read_table(project / "results/first/data/shop/raw/images.parquet")["path"])
    assert all((project / path).exists() for path in paths)


def test_a_users_file_in_the_model_folder_outlives_a_rerun(project):
    (project / MODEL / "README.md").write_text("my model card")
    assert planned_jobs(snakemake(project, f"{MODEL}/", "--force")) == {"export_retrieval": 1}
    assert (project / MODEL / "README.md").read_text() == "my model card"


def test_after_a_failed_rerun_the_earlier_model_still_finds_its_pictures(project):
    (project / "shop/0.png").write_bytes(b"not a picture")
    options = ["-c1", "-s", ROOT / "Snakefile", "--configfile", "c.yaml"]
    assert command("snakemake", MODEL, *options, cwd=project, check=False).returncode == 1
    hits = Searcher(project / MODEL).search("a dog")
    assert hits and all((project / hit.content).is_file() for hit in hits)


def test_an_image_swapped_for_an_older_file_is_read_again(project):
    shutil.copy(project / "shop/1.png", project / "shop/0.png")
    os.utime(project / "shop/0.png", (0, 0))
    assert planned_jobs(snakemake(project, MODEL, "-n"))["encode_images"] == 1


def test_weights_swapped_for_an_older_file_encode_again(project):
    write_seeded_network(project / "networks/other", "test_resnet", 1, 32)
    weights = project / "networks/small/model.safetensors"
    (project / "networks/other/model.safetensors").replace(weights)
    os.utime(weights, (0, 0))
    jobs = planned_jobs(snakemake(project, MODEL, "-n"))
    assert jobs["encode_images"] == 1 and "read_retrieval" not in jobs


def test_only_new_rows_are_encoded_under_a_new_name_order_place_and_shard_count(project):
    (project / "shop").rename(project / "store")
    rows = pd.read_csv(project / "store/rows.csv")[::-1]
    label, image, captions = draw_pictures(np.random.default_rng(1), 1)[0]
    image.save(project / "store/new.png")
    rows.loc[-1] = ["new.png", captions[0], label]
    rows.to_csv(project / "store/rows.csv", index=False)
    shop = {"format": "table", "path": "store/rows.csv", "shards": 2, "split": {"test": 0.4}}
    changed = CONFIG | {"name": "second", "datasets": {"shop": shop}}
    (project / "c.yaml").write_text(yaml.safe_dump(changed))
    shards = [f"results/second/features/shop/classic/images/{n}.safetensors" for n in (0, 1)]
    snakemake(project, *shards)
    logs = project.glob("results/second/logs/encode_images/*/*/*")
    counts = [re.search(r"encoded (\d+), reused (\d+)\n\Z", log.read_text()) for log in logs]
    assert [sum(int(match[n]) for match in counts) for n in (1, 2)] == [1, len(rows) - 1]
    assert read_arrays(project / shards[0])[1]["provenance"]["precision"] in ("float32", "bfloat16")
