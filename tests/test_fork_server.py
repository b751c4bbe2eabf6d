"""A forked script behaves as one that Python starts afresh, and outlives nothing."""

import os
import signal
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from types import SimpleNamespace

import psutil
import pytest

from crossground.pipeline.running.launcher import can_fork
from crossground.runtime.fork_server import ForkServer
from helpers import ROOT

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="jobs fork only on Linux")

WAITS = """
import os, pathlib, time
try:
    pathlib.Path("pids.tmp").write_text(f"{os.getpid()} {os.getppid()}")
    os.rename("pids.tmp", "pids")
    time.sleep(60)
finally:
    pathlib.Path("tidied").touch()
"""
CLIENT = """
from crossground.runtime.fork_server import ForkServer
server = ForkServer()
try:
    server.run("waits.py", {})
finally:
    server.stop()
"""
THREADS = """
import os, numpy, threadpoolctl
from crossground.runtime.process import limit_threads
limit_threads({})
numpy.ones((400, 400)) @ numpy.ones((400, 400))
print(*{{pool["num_threads"] for pool in threadpoolctl.threadpool_info()}})
"""


@pytest.fixture
def run(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("PYTHONPATH", f"{tmp_path}:{ROOT / 'workflow'}")
    server = ForkServer()

    def exit_status(source, **variables):
        script = tmp_path / f"script{abs(hash(source))}.py"
        script.write_text(source)
        return server.run(str(script), variables).status

    yield exit_status
    server.stop()


def wait_until(condition):
    deadline = time.monotonic() + 50
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.01)


def waiting_processes(folder):
    """The script WAITS, and its server."""
    wait_until((folder / "pids").exists)
    return [psutil.Process(int(pid)) for pid in (folder / "pids").read_text().split()]


def has_ended(process):
    try:
        return process.status() == psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return True


def test_every_way_to_end_gives_the_status_that_python_gives(run):
    for source in (
        "pass",
        "raise ValueError",
        "raise SystemExit(3)",
        "raise SystemExit('why')",
        "import no_such_module",
        "def broken(",
        "import os; os._exit(7)",
        "import os; os.kill(os.getpid(), 9)",
    ):
        assert run(source) == subprocess.run([sys.executable, "-c", source]).returncode, source


def test_scripts_share_imports_and_nothing_else(run):
    for name in ("at_top", "later"):
        Path(f"{name}.py").write_text(f"seen = []\nprint({name!r}, file=open('imports', 'a'))")
    source = (
        "import at_top\nif True: import later\nat_top.seen += [1]\nassert len(at_top.seen) == 1"
    )
    assert [run(source) for _ in range(4)] == [0] * 4
    assert Path("imports").read_text().split() == ["at_top", "later", "later"]


def test_a_script_has_its_threads_its_temporary_folder_and_no_gpu(run, tmp_path, capfd):
    for threads in (2, 1):
        assert run(THREADS.format(threads)) == 0
    source = (
        "import os, tempfile; print(tempfile.gettempdir(), [os.getenv('CUDA_VISIBLE_DEVICES')])"
    )
    assert run(source, TMPDIR=str(tmp_path)) == 0
    assert capfd.readouterr().out.split() == ["2", "1", str(tmp_path), "['']"]


def test_the_cost_is_the_scripts_own(tmp_path):
    (tmp_path / "small.py").write_text("")
    (tmp_path / "large.py").write_text(
        "import time\nheld = b'x' * (100 << 20)\nwhile time.process_time() < 0.3: pass"
    )
    server = ForkServer()
    large, small = (server.run(f"{tmp_path}/{name}.py", {}).cost for name in ("large", "small"))
    server.stop()
    assert large["peak_memory"] - small["peak_memory"] == pytest.approx(100, abs=10)
    assert large["processor_seconds"] > 0.29 > small["processor_seconds"]


def test_a_killed_server_fails_and_ends_its_script_and_is_replaced(run, tmp_path):
    with ThreadPoolExecutor() as pool:
        waiting = pool.submit(run, WAITS)
        script, server = waiting_processes(tmp_path)
        assert run("pass") == 0 and not waiting.done()
        server.kill()
        assert isinstance(waiting.exception(), ChildProcessError)
    wait_until(lambda: has_ended(script))
    assert run("pass") == 0


@pytest.mark.parametrize("how", ["killed", "interrupted"])
def test_nothing_outlives_the_client(how, tmp_path):
    (tmp_path / "waits.py").write_text(WAITS)
    client = subprocess.Popen(
        [sys.executable, "-c", CLIENT],
        cwd=tmp_path,
        start_new_session=True,
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
    )
    processes = waiting_processes(tmp_path)
    if how == "killed":
        client.kill()
    else:
        os.killpg(client.pid, signal.SIGINT)
    client.wait()
    wait_until(lambda: all(map(has_ended, processes)))
    assert (tmp_path / "tidied").exists() == (how == "interrupted")


@pytest.mark.parametrize(
    "change",
    [
        {"conda_env": "envs/torch"},
        {"container_img": "image.sif"},
        {"env_modules": "cuda"},
        {"resources": {"gpu": 1}},
        {"local_path": "/another/workflow/scripts/rank.py"},
    ],
)
def test_some_jobs_start_afresh(change):
    usual = dict.fromkeys(["conda_env", "container_img", "env_modules"]) | {
        "is_local": True,
        "local_path": f"{ROOT}/workflow/rules/../scripts/rank.py",
        "resources": {"gpu": 0},
    }
    assert can_fork(SimpleNamespace(**usual))
    assert not can_fork(SimpleNamespace(**usual | change))
