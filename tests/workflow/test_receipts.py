"""Results follow their inputs wherever the project goes, and outlive a run that fails."""

import os
import re
import shutil
import sys

import numpy as np
import pytest
import yaml

from crossground.store.tables import read_table
from helpers import command, planned_jobs

RUN = "results/animals"


def write_data(folder, name, rows):
    labels = np.arange(rows) % 2
    noise = np.random.default_rng(rows).normal(0, 0.1, (rows, 2))
    np.save(folder / f"{name}.npy", np.eye(2)[labels] + noise)
    (folder / f"{name}.csv").write_text("label\n" + "".join(f"c{label}\n" for label in labels))
    side = {"features": f"{name}.npy", "table": f"{name}.csv"}
    return {"format": "arrays", "images": side, "texts": side}


def run(folder, *arguments, **options):
    words = ["run", *arguments, "--configfile", "animals.yaml", "--cores", 1]
    return command("crossground", *words, cwd=folder, **options)


def planned(folder, *arguments):
    """The rules that would run, each with its data set."""
    return set(re.findall(rf"log: {RUN}/logs/(\w+(?:/\w+)?)", run(folder, "-n", *arguments).stdout))


@pytest.fixture(scope="module")
def finished(tmp_path_factory):
    folder = tmp_path_factory.mktemp("project")
    datasets = {name: write_data(folder, name, 24) for name in ("birds", "cats")}
    config = {
        "experiments": [{"dataset": name, "features": ["published"]} for name in datasets],
        "datasets": datasets,
        "retrieval": {"matchers": ["cca"], "rerankers": ["none"], "seeds": [0]},
    }
    (folder / "animals.yaml").write_text(yaml.safe_dump(config))
    run(folder)
    return folder


@pytest.fixture
def project(finished, tmp_path):
    """A copy with no hidden files, in which every file is older than those that it was made of."""
    copy = shutil.copytree(finished, tmp_path / "copy", ignore=shutil.ignore_patterns(".*"))
    for path in filter(os.path.isfile, copy.rglob("*")):
        time = 10**9 - 100 * (path.stat().st_mtime - finished.stat().st_mtime)
        os.utime(path, (time, time))
    return copy


def test_a_copy_reruns_what_has_changed_and_nothing_else(project):
    assert planned(project) == set()
    changed = planned(project, "--config", "retrieval={folds: 2}")
    assert {"fit_matcher/birds", "report_page"} <= changed and "read_published/birds" not in changed
    write_data(project, "cats", 32)
    changed = planned(project, "--rerun-triggers", "mtime")
    assert {"read_published/cats", "rank/cats", "report_page"} <= changed
    assert not any("birds" in job for job in changed)


def test_a_run_that_stopped_half_way_goes_on_and_reports_what_is_done(project):
    write_data(project, "cats", 32)
    run(project, "--until", "split_samples")
    assert "out of date" in (project / RUN / "report.html").read_text()
    assert f"{RUN}/partial/report.html" in run(project, "report_so_far").stdout
    assert set(read_table(project / RUN / "partial/metrics/retrieval.parquet")["dataset"]) == {
        "birds"
    }
    assert "Missing: cats, published" in (project / RUN / "partial/report.html").read_text()

    assert "among 8 test" in run(project).stdout
    assert "out of date" not in (project / RUN / "report.html").read_text()
    assert not (project / RUN / "partial").exists()


def test_a_failed_rerun_keeps_the_earlier_results(project):
    def gathered():
        folders = ("metrics", "predictions", "tables", "figures", "verdicts")
        paths = [path for name in folders for path in (project / RUN / name).rglob("*.*")]
        return {path: path.read_bytes() for path in paths}

    before = gathered()
    (project / "cats.csv").write_text("label\nc0\n")
    failed = run(project, check=False)
    assert failed.returncode == 1 and gathered() == before
    report = (project / RUN / "report.html").read_text()
    assert report.count("out of date") == 1 and "Missing: cats, published" in report
    assert "birds" in (project / RUN / "partial/report.html").read_text()


def test_touch_marks_what_exists_as_up_to_date(project):
    (project / RUN / "verdicts/retrieval.txt").unlink()
    run(project, "--touch", "--config", "retrieval={folds: 2}")
    jobs = planned_jobs(run(project, "-n", "--config", "retrieval={folds: 2}").stdout)
    assert jobs.keys() == {"retrieval_tables", "report_page", "all"}


def test_python_may_lie_in_a_folder_with_a_space(project):
    (project / "My Projects").mkdir()
    (project / "My Projects/venv").symlink_to(sys.prefix)
    python = project / "My Projects/venv/bin/python"
    (split := project / RUN / "data/cats/published/split-0.parquet").unlink()
    run(project, split.relative_to(project), python=python, CROSSGROUND_COLD_START="1")
    assert split.exists()
