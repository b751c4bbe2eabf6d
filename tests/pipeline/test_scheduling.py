"""Which job goes first, which card it gets, and what is said when it dies."""

import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from threading import Barrier
from types import SimpleNamespace

import pytest

from crossground.pipeline import internals
from crossground.pipeline.plans.order import FEEDER, JobOrder
from crossground.pipeline.running.cards import VISIBLE, CardPool, usable_cards
from crossground.pipeline.running.launcher import Launcher
from crossground.pipeline.running.supervision import Supervisor
from crossground.pipeline.user_paths import check_workflow_folder
from crossground.specs.loading import load_config
from helpers import ROOT, command, refusal
from snakemake_logger_plugin_crossground.job_progress import JobProgress, PlannedJob


def script(**changes):
    usual = {"is_local": True, "local_path": ROOT / "workflow/scripts/rank.py", "resources": {}}
    return SimpleNamespace(**usual | changes)


def test_snakemake_has_every_private_part_that_we_use(monkeypatch):
    assert internals.missing_parts() == [], "pipeline/internals.py must follow this Snakemake"
    monkeypatch.delattr(internals.Workflow, "_build_dag")
    monkeypatch.setattr(internals.DAG, "__init__", lambda dag: None)
    message = refusal(Supervisor, None, None, None)
    assert "Snakemake lacks Workflow._build_dag, DAG._reason, which" in message


def test_a_cheap_experiment_goes_before_all_of_a_dear_one():
    priority = JobOrder(load_config({})).priority
    cheap = priority(0, {"dataset": "wikipedia", "features": "published"})
    middle = priority(0, {"dataset": "flickr30k", "features": "classic", "shard": "0"})
    dear = priority(FEEDER, {"dataset": "flickr30k", "features": "paper"})
    assert cheap > middle > dear > priority(FEEDER, {"name": "tuned"})
    assert priority(0, {"dataset": "wikipedia"}) == cheap


@pytest.mark.parametrize(
    ("visible", "device", "cards"),
    [("2, 5,7", "auto", ["2", "5", "7"]), ("2,5", "cuda:1", ["5"]), ("3,-1,4", "cuda", ["3"])],
)
def test_only_visible_cards_are_used(visible, device, cards, monkeypatch):
    monkeypatch.setenv(VISIBLE, visible)
    assert usable_cards(device) == cards
    assert "visible cards is" in refusal(usable_cards, "cuda:3")


@pytest.mark.parametrize(("jobs", "given"), [(2, "25"), (4, "2255")])
def test_jobs_that_run_together_get_different_cards(jobs, given):
    launcher, together, cards = Launcher(), Barrier(jobs), []
    launcher.cards = CardPool(["2", "5"])

    def start(variables):
        cards.append(variables[VISIBLE])
        together.wait(60)

    job = script(resources={"gpu": 1})
    with ThreadPoolExecutor(jobs) as pool:
        list(pool.map(lambda _: launcher.launch(job, "", start), range(2 * jobs)))
    assert sorted(cards[:jobs]) == list(given) and set(launcher.cards.jobs_on.values()) == {0}


@pytest.mark.parametrize(("status", "blames_memory"), [(127, False), (137, True)])
def test_memory_is_blamed_only_for_a_kill(status, blames_memory, tmp_path):
    def start(variables):
        raise subprocess.CalledProcessError(status, sys.executable)

    with pytest.raises(subprocess.CalledProcessError):
        Launcher().launch(script(log=[tmp_path / "job.log"]), "", start)
    assert ("memory" in (tmp_path / "job.log").read_text()) == blames_memory


def test_the_time_left_follows_the_jobs_that_have_finished():
    jobs = dict.fromkeys(range(5), PlannedJob("rank", ("rank",), 60))
    progress = JobProgress(jobs, cores=2)
    progress.start(0, 0)
    progress.finish(0, 600)
    progress.start(1, 600)
    # Three jobs of ten minutes and the rest of one, on two cores.
    assert progress.describe(840) == "1 of 5 jobs done, about 18 min left (testing 1/5)"


def test_the_logger_plugin_leaves_the_choice_of_library_to_the_snakefile(tmp_path):
    probe = "import sys, snakemake_logger_plugin_crossground\nprint('crossground' in sys.modules)"
    (tmp_path / "probe.py").write_text(probe)
    assert command("probe", cwd=tmp_path).stdout.split() == ["False"]


def test_a_workflow_in_a_folder_with_braces_is_refused():
    assert "Rename the folder" in refusal(check_workflow_folder, "/my {new} copy")
