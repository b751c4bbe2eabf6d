import gc
import os
import shutil
import sys
from contextlib import ExitStack

import numpy as np
import pytest

import warm
from browsers import launched, opened
from crossground.demo.people import write_flickr30k
from crossground.demo.pictures import draw_pictures, write_pascal, write_wikipedia
from crossground.runtime.process import limit_threads
from helpers import ROOT, command

SLOW_FOLDERS = ("workflow", "plugin", "release")
os.environ.pop("PYTHONDONTWRITEBYTECODE", None)  # or each of a hundred commands compiles anew


def pytest_configure(config):
    """The workers share one server. macOS's libraries do not survive its forks, and a script's
    first line cannot name a Python whose path has a space."""
    if sys.platform == "linux" and " " not in sys.executable and not hasattr(config, "workerinput"):
        stack = ExitStack()
        stack.enter_context(warm.serving())
        config.add_cleanup(stack.close)


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(items):
    """One worker takes all that needs the demo, and starts with it. The other long tests come next,
    so that the short ones even out the end. Each file stays whole."""
    items.sort(
        key=lambda item: ("demo" not in item.fixturenames, item.path.parent.name != "workflow")
    )
    for item in items:
        group = "demo" if "demo" in item.fixturenames else item.path.stem
        item.add_marker(pytest.mark.xdist_group(group))
        if {"demo", "page"} & set(item.fixturenames) or item.path.parent.name in SLOW_FOLDERS:
            item.add_marker(pytest.mark.slow)


def pytest_collection_finish():
    gc.freeze()  # or each full collection walks all that torch and Transformers have made
    gc.set_threshold(50_000)


@pytest.fixture(scope="session", autouse=True)
def one_thread():
    limit_threads(1)  # idle threads of one worker would spin on the other's core


@pytest.fixture(scope="session", autouse=True)
def no_users_store(tmp_path_factory):
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("CROSSGROUND_FEATURE_STORE", str(tmp_path_factory.mktemp("store")))
        patch.setenv("XDG_STATE_HOME", str(tmp_path_factory.mktemp("state")))  # servers' secrets
        yield


@pytest.fixture(scope="session")
def corpus(tmp_path_factory):
    """A few generated samples in each real format."""
    folder, rng = tmp_path_factory.mktemp("corpus"), np.random.default_rng(0)
    write_pascal(folder / "pascal50s", draw_pictures(rng, 6))
    write_wikipedia(folder / "wikipedia", draw_pictures(rng, 4))
    write_flickr30k(folder / "flickr30k", rng, 20)
    for archive in [*folder.glob("*/*.zip"), *folder.glob("*/*.tar.gz")]:
        shutil.unpack_archive(archive, archive.parent)
        archive.unlink()
    return folder


@pytest.fixture(scope="session")
def demo(tmp_path_factory):
    """A copy of the checkout in which the demo has run."""
    folder = tmp_path_factory.mktemp("checkout")
    shutil.copy(ROOT / "Snakefile", folder)
    for name in ("config", "envs", "profiles", "workflow"):
        shutil.copytree(ROOT / name, folder / name)
    arguments = "--cores", 2, "--configfile", "config/demo.yaml"
    command("snakemake", *arguments, cwd=folder, python=sys.executable)
    return folder


@pytest.fixture
def browser():
    with launched() as running:
        yield running


@pytest.fixture
def page(browser):
    with opened(browser) as tab:
        yield tab
