"""The default tunes Fast R-CNN only with a GPU, and results keep the weights that they have."""

import re
import shutil
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pandas as pd
import pytest

from crossground.localization.evaluation import accuracy
from crossground.pipeline.checks import needs
from crossground.pipeline.checks.notices import Machine, findings
from crossground.pipeline.plans import choices
from crossground.pipeline.plans.encoders import EncoderPlan, TuningPlan
from crossground.pipeline.plans.localization import LocalizationPlan
from crossground.pipeline.plans.plan import Plan
from crossground.pipeline.plans.resources import Hardware
from crossground.reporting.tables.localization import localization_tables
from crossground.reporting.verdicts.localization import localization_verdict
from crossground.specs.loading import load_config
from crossground.store.shards import write_shard
from crossground.store.stamps import provenance

JOB = {"dataset": "flickr30k", "features": "paper"}
NAMED = {"features": {"paper": {"regions": {"checkpoint": "tune:voc2007"}}}}


@pytest.fixture(autouse=True)
def project(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv(choices.VARIABLE, "")  # so that what the plan sets is undone


def plan_on(device, **config):
    return Plan(load_config({"device": device, **config}), str)


def regions(plan):
    encoder = EncoderPlan(plan, "regions")
    return encoder.settings(JOB), encoder.files(JOB), encoder.state(JOB)


def notices(plan):
    return [row for row in findings(plan.sources, Machine(8)) if row.topic == "Fast R-CNN"]


def test_the_default_tunes_with_a_gpu_and_says_so_where_it_does_not():
    with_gpu, without, named = plan_on("cuda"), plan_on("cpu"), plan_on("cpu", **NAMED)
    assert regions(with_gpu) == regions(named) and TuningPlan(named).tuned
    assert regions(without)[0]["checkpoint"] is None and not TuningPlan(without).tuned
    assert not any("voc" in name for name in needs.missing_downloads(without.sources))
    assert LocalizationPlan(without).untuned() == [["flickr30k", "paper"]]
    assert not LocalizationPlan(named).untuned() and not notices(named)
    (notice,) = notices(without)
    assert notice.level == "warning" and "ImageNet" in notice.text


def test_results_that_came_alone_keep_their_weights_and_no_rule_can_replace_them():
    first = plan_on("cuda")
    (weights := Path(regions(first)[1]["checkpoint"])).parent.mkdir(parents=True)
    weights.touch()
    assert weights.is_relative_to("results") and re.fullmatch(
        TuningPlan(first).name_pattern(), weights.stem
    )
    for later in (plan_on("cpu"), plan_on("cuda"), plan_on("cpu", **NAMED)):
        assert regions(later) == regions(first)
        assert not re.fullmatch(TuningPlan(later).name_pattern(), weights.stem)
    shutil.rmtree("results")
    assert regions(plan_on("cpu")) != regions(first)


def test_results_that_lack_the_weights_are_known_by_their_regions(monkeypatch):
    settings = regions(plan_on("cuda"))[0]
    monkeypatch.setitem(provenance, "config", {"settings": settings})
    path = "results/full/features/flickr30k/paper/regions/0.safetensors"
    write_shard(path, ["a"], {"vectors": np.zeros((1, 2))})
    assert regions(plan_on("cpu"))[0] == settings
    assert regions(plan_on("cpu", name="another"))[0]["checkpoint"] is None


@pytest.mark.parametrize("login_has_gpu", [False, True])
def test_a_clusters_job_takes_the_choices_of_the_process_that_planned(login_has_gpu, monkeypatch):
    monkeypatch.setattr(choices, "expects_gpu", lambda *_: login_has_gpu)
    planner, passed = plan_on("auto"), []
    Hardware(SimpleNamespace(register_envvars=passed.append), planner)
    monkeypatch.setattr(choices, "expects_gpu", lambda *_: not login_has_gpu)
    assert regions(plan_on("auto")) != regions(planner)
    monkeypatch.setattr(choices, "HANDED_ON", choices.os.environ[passed[0]])
    job = plan_on("auto")
    assert regions(job) == regions(planner) and job.shard_count(JOB) == planner.shard_count(JOB)


@pytest.mark.parametrize("threads", [1, 16])
def test_the_tuning_has_the_configs_threads_and_time_to_finish_on_them(threads):
    plan = plan_on("cpu", long_job_threads=threads, **NAMED)
    machine = Hardware(SimpleNamespace(register_envvars=lambda *_: None), plan)
    job = {"name": next(iter(TuningPlan(plan).tuned))}
    assert machine.long_threads("tune_fast_rcnn")(job) == threads
    photos, least_seconds = 80_000, 20  # docs/full-run.md
    assert 60 * machine.minutes(1)(job, 1, "tune_fast_rcnn") > photos * least_seconds / threads


@pytest.mark.parametrize("untuned", [False, True, None])
def test_untuned_rows_are_marked_in_the_tables_and_the_verdict(untuned):
    """An older run's metrics have no such column."""
    phrase = JOB | {"types": ["people"], "pc": True, "repeat": 0}
    hits = pd.DataFrame(
        phrase | {"method": method, "image_id": str(n), "merged": n < found, "any_box": n < found}
        for method, found in (("cca", 3), ("bipartite", 6))
        for n in range(8)
    )
    flags = dict.fromkeys(("uses_annotated_chains", "uses_unseen_boxes", "generated_data"), False)
    flags |= {} if untuned is None else {"untuned_regions": untuned}
    metrics = accuracy.localization_metrics(hits).assign(**flags)
    gains = accuracy.localization_gains(hits).assign(**flags)
    chosen = pd.DataFrame([JOB | {"method": "bipartite", "metric": "exported", "step": 1}])
    verdict = localization_verdict(metrics, gains, chosen, {})
    assert ("ImageNet" in verdict) == bool(untuned)
    for table in localization_tables(metrics, gains):
        assert ("untuned" in table.markdown()) == bool(untuned)
