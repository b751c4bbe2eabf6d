"""A change reruns what depends on it, and nothing else."""

import os
import re
import signal
import subprocess
import sys
import time
from graphlib import TopologicalSorter

import pandas as pd
import pytest
import yaml

from crossground.store.files import read_table
from helpers import ROOT, command, planned_jobs

END = {"report_page": 1, "all": 1}
RETRIEVAL_END = {"retrieval_metrics": 1, "retrieval_tables": 1, "export_retrieval": 1} | END
LOCALIZATION_END = (
    dict.fromkeys(
        "audit_solvers score_localization localization_diagnostics localization_metrics "
        "localization_tables localization_figures export_localization".split(),
        1,
    )
    | END
)


@pytest.fixture
def plan(demo, tmp_path):
    def planned(*arguments, **changes):
        (tmp_path / "c.yaml").write_text(yaml.safe_dump(changes))
        configs = ["--configfile", "config/demo.yaml", tmp_path / "c.yaml"]
        return planned_jobs(
            command("snakemake", "-n", "-q", "rules", *arguments, *configs, cwd=demo).stdout
        )

    return planned


@pytest.fixture
def edit(demo):
    originals = {}

    def append(name, line):
        path = demo / "workflow/crossground" / name
        path.write_text(originals.setdefault(path, path.read_text("utf-8")) + line, "utf-8")

    yield append
    for path, text in originals.items():
        path.write_text(text, "utf-8")


def test_a_second_run_does_nothing_even_after_a_comment_or_a_new_batch_size(demo, edit):
    edit("store/files.py", "# A remark.\n")
    arguments = ["-c1", "--configfile", "config/demo.yaml", "--config", "batch_size=3"]
    assert "Nothing to be done" in command("snakemake", *arguments, cwd=demo).stdout


def test_one_matchers_setting(plan):
    expected = {"fit_matcher": 3, "rank": 3, "retrieval_figures": 2} | RETRIEVAL_END
    assert plan(retrieval={"grids": {"sm": {"text_c": [5]}}}) == expected


def test_lambda(plan):
    assert (
        plan(localization={"lambdas": [0.5]})
        == {"train_structured": 1, "localize": 2} | LOCALIZATION_END
    )


def test_a_figures_code(plan, edit):
    edit("reporting/retrieval_examples.py", "EXAMPLES = 4\n")
    assert plan() == {"retrieval_figures": 2} | END


def test_an_encoders_code(plan, edit):
    edit("encoders/texts/lda.py", "MAX_STEPS = 9\n")
    own = {
        "fit_topics": 2,
        "fit_classifiers": 2,
        "fit_matcher": 12,
        "rank": 12,
        "retrieval_figures": 1,
    }
    assert plan() == own | RETRIEVAL_END


def test_a_new_seed_keeps_what_exists(plan):
    own = dict.fromkeys(["split_samples", "fit_topics", "fit_classifiers", "image_specificity"], 1)
    own |= {
        "fit_matcher": 6,
        "rank": 6,
        "retrieval_figures": 1,
        "retrieval_metrics": 1,
        "retrieval_tables": 1,
    }
    assert plan(retrieval={"seeds": [0, 1, 2]}) == own | END


def test_deleting_any_output_rebuilds_it(demo, plan, tmp_path):
    """Snakemake rebuilds a missing file that the default target asks for; it must ask for all."""
    summary = command("snakemake", "--summary", "--configfile", "config/demo.yaml", cwd=demo).stdout
    outputs = [line.split("\t")[0] for line in summary.splitlines() if line.startswith("results/")]
    outputs = [name for name in outputs if not re.match("results/demo/(resources|corpus)", name)]
    (tmp_path / "wanted.smk").write_text(
        f"include: {str(demo / 'Snakefile')!r}\nprint(*rules.all.rule.expand_input({{}})[0])\n"
    )
    listing = command(
        "snakemake",
        "--list-rules",
        "-s",
        tmp_path / "wanted.smk",
        "--configfile",
        "config/demo.yaml",
        cwd=demo,
    )
    assert len(outputs) > 100 and set(outputs) <= set(listing.stdout.split())
    shard = demo / "results/demo/features/flickr30k/classic/proposals/1.safetensors"
    shard.rename(hidden := shard.with_suffix(".hidden"))
    try:
        jobs = plan()
    finally:
        hidden.rename(shard)
    assert (jobs["propose_regions"], jobs["encode_regions"]) == (1, 2) and "rank" not in jobs


def test_the_documented_rule_names_work_with_forcerun_and_until(demo, plan):
    rows = re.findall(r"(?m)^\| \w[^|]* \| (`.*?) \|", (ROOT / "docs/rules.md").read_text("utf-8"))
    documented = set(re.findall(r"`(\w+)`", " ".join(rows)))
    in_demo = documented - {"human_specificity", "encode_texts"}
    dot = command("snakemake", "--rulegraph", "--configfile", "config/demo.yaml", cwd=demo).stdout
    names, order = dict(re.findall(r'(\d+)\[label = "(\w+)"', dot)), TopologicalSorter()
    assert set(names.values()) == in_demo | {"all"}
    for earlier, later in re.findall(r"(\d+) -> (\d+)", dot):
        order.add(names[later], names[earlier])
    order.prepare()
    # Snakemake cannot run until two rules of which one needs the other, so go a layer at a time.
    while layer := order.get_ready():
        assert set(plan("--forcerun", *layer, "--until", *layer)) == set(layer)
        order.done(*layer)
    assert plan("--forcerun", "fit_cca", "--until", "train_bipartite") == {
        "fit_cca": 1,
        "train_bipartite": 1,
    }


def test_a_killed_run_on_one_core_resumes_to_the_same_metrics(demo, tmp_path):
    """It also adds a matcher to the finished run."""
    changes = {
        "experiments": [
            {"dataset": name, "features": ["classic"]} for name in ("pascal50s", "flickr30k")
        ],
        "retrieval": {"seeds": [0], "matchers": ["c3a"], "image_specificity": False},
        "localization": {"checkpoint_every": 4},
    }
    (tmp_path / "c.yaml").write_text(yaml.safe_dump(changes))
    options = ["-c1", "-s", demo / "Snakefile", "--configfile", demo / "config/demo.yaml", "c.yaml"]
    metrics = [f"results/demo/metrics/{track}.parquet" for track in ("retrieval", "localization")]
    run = tmp_path / "results/demo"

    def kill_once(pattern):
        arguments = [sys.executable, "-m", "snakemake", *metrics, "--rerun-incomplete", *options]
        process = subprocess.Popen(
            arguments, cwd=tmp_path, stderr=subprocess.DEVNULL, start_new_session=True
        )
        while not pattern():
            assert process.poll() is None
            time.sleep(0.01)
        os.killpg(process.pid, signal.SIGKILL)
        process.wait()
        command("snakemake", "--unlock", *options, cwd=tmp_path)

    kill_once(lambda: len(list(run.glob("logs/encode_regions/*/*/*.log"))) == 2)
    (finished,) = run.glob("features/flickr30k/classic/regions/[0-9].safetensors")
    written = finished.stat().st_mtime_ns
    kill_once(lambda: any(run.glob("localization/*/*/bipartite-main.checkpoint")))
    command("snakemake", *metrics, "--rerun-incomplete", *options, cwd=tmp_path)
    assert finished.stat().st_mtime_ns == written
    assert (
        "Resuming at step" in (run / "logs/train_bipartite/flickr30k/classic/main.log").read_text()
    )
    for name in metrics:
        resumed = read_table(tmp_path / name)
        pd.testing.assert_frame_equal(resumed.merge(read_table(demo / name)), resumed)
    changes["retrieval"]["matchers"].append("sm")
    (tmp_path / "c.yaml").write_text(yaml.safe_dump(changes))
    added = planned_jobs(command("snakemake", *metrics, "-n", *options, cwd=tmp_path).stdout)
    assert added == {"fit_matcher": 1, "rank": 1, "retrieval_metrics": 1}
