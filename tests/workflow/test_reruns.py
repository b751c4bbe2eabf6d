"""A change reruns what depends on it, and nothing else."""

import os
import re
import signal
import subprocess
import time
from graphlib import TopologicalSorter
from itertools import product

import pandas as pd
import pytest
import yaml

import warm
from crossground.store.tables import read_table
from helpers import NOT_IN_DEMO, ROOT, command, planned_jobs

DATA_END = ("retrieval_metrics", "retrieval_tables")
MATCHERS = ("cca", "sm", "c3a", "mva", "bitr", "posterior")


def job_names(rule, run="", **choices):
    """As their logs are named."""
    return {"/".join(filter(None, [rule, run, *point])) for point in product(*choices.values())}


def gathering(*rules):
    return {*rules, "report_page"}


@pytest.fixture
def dry_run(demo, tmp_path):
    def output(*arguments, **changes):
        (tmp_path / "c.yaml").write_text(yaml.safe_dump(changes))
        configs = ["--configfile", "config/demo.yaml", tmp_path / "c.yaml"]
        return command("snakemake", "-n", *arguments, *configs, cwd=demo).stdout

    return output


@pytest.fixture
def plan(dry_run):
    return lambda *arguments: planned_jobs(dry_run("-q", "rules", *arguments))


@pytest.fixture
def jobs(dry_run):
    logs = re.compile(r"log: results/demo/logs/(\S+)\.log")
    return lambda **changes: set(logs.findall(dry_run(**changes)))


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
    edit("store/arrays.py", "# A remark.\n")
    arguments = ["-c1", "--configfile", "config/demo.yaml", "--config", "batch_size=3"]
    assert "Nothing to be done" in command("snakemake", *arguments, cwd=demo).stdout


def test_one_matchers_setting(jobs):
    runs = ["pascal50s/classic", "wikipedia/published"]
    splits = ["pascal50s/classic/0", "pascal50s/classic/1", "wikipedia/published/0"]
    expected = {f"{rule}/{split}/sm" for rule in ("fit_matcher", "rank") for split in splits}
    expected |= job_names("retrieval_figures", run_names=runs) | {f"export_retrieval/{runs[0]}"}
    expected |= job_names("sweep_figure", run_names=runs) | {f"example_figures/{runs[0]}"}
    assert jobs(retrieval={"grids": {"sm": {"text_c": [5]}}}) == expected | gathering(*DATA_END)


def test_lambda(jobs):
    steps = """train_structured/@/main localize/@/structured localize/@/structured_no_relations
    audit_solvers/@ score_localization/@ localization_diagnostics/@ localization_figures/@
    export_localization/@ localization_metrics localization_tables"""
    expected = gathering(*steps.replace("@", "flickr30k/classic").split())
    assert jobs(localization={"lambdas": [0.5]}) == expected


def test_a_figures_code(jobs, edit):
    edit("reporting/figures/retrieval_examples.py", "EXAMPLES = 4\n")
    assert jobs() == gathering("example_figures/pascal50s/classic")


def after_topics(*seeds):
    run, found = "pascal50s/classic", gathering(*DATA_END, "retrieval_figures/pascal50s/classic")
    found |= {f"example_figures/{run}"} | ({f"sweep_figure/{run}"} if "0" in seeds else set())
    for rule in ("fit_topics", "fit_classifiers"):
        found |= job_names(rule, run, seed=seeds)
    for rule in ("fit_matcher", "rank"):
        found |= job_names(rule, run, seed=seeds, matcher=MATCHERS)
    return found


def test_an_encoders_code(jobs, edit):
    edit("encoders/texts/lda.py", "MAX_STEPS = 9\n")
    assert jobs() == after_topics("0", "1") | {"export_retrieval/pascal50s/classic"}


def test_a_new_seed_keeps_what_exists(jobs):
    added = {"split_samples/pascal50s/raw/2", "image_specificity/pascal50s"}
    added |= {"fit_classes/pascal50s/classic/2", "confusion_figure/pascal50s/classic"}
    assert jobs(datasets={"pascal50s": {"seeds": [0, 1, 2]}}) == after_topics("2") | added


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
    in_demo = documented - NOT_IN_DEMO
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
        arguments = [warm.programs() / "snakemake", *metrics, "--rerun-incomplete", *options]
        process = subprocess.Popen(
            arguments, cwd=tmp_path, stderr=subprocess.DEVNULL, process_group=0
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
