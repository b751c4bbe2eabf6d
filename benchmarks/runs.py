"""Times whole runs in processor seconds, side by side on this machine.

    python benchmarks/runs.py demo RELEASE    # a checkout of the release to compare with
    python benchmarks/runs.py idle DATA_DIR   # the subset preset with nothing left to do

Each run has a fresh copy of its checkout and an empty feature store.
"""

import os
import resource
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path
from statistics import median
from typing import Annotated, NamedTuple

import pandas as pd
import typer

from crossground.pipeline.running.launcher import COLD_VARIABLE
from crossground.specs.home import HOME

DEMO = ("--configfile", "config/demo.yaml", "--quiet", "rules")
KEYS = {
    "retrieval": ["dataset", "features", "matcher", "reranker", "direction", "seed", "metric"],
    "localization": ["dataset", "features", "method", "protocol", "subset", "metric"],
}
Keep = Annotated[Path | None, typer.Option(help="Run in this new folder, and keep it.")]

app = typer.Typer()


class Run(NamedTuple):
    seconds: float
    output: str


def snakemake(folder: Path, *arguments: str, **variables: str) -> Run:
    """The time is that of Snakemake and of all that it starts, the fork server included."""
    own = {"PYTHONPATH": f"{folder}/workflow", "CROSSGROUND_FEATURE_STORE": f"{folder}/store"}
    environment = os.environ | own | variables
    environment.pop("PYTHONDONTWRITEBYTECODE", None)
    command = [sys.executable, "-m", "snakemake", "--cores", "2", *arguments]
    before = children_seconds()
    done = subprocess.run(command, cwd=folder, env=environment, capture_output=True, text=True)
    if done.returncode:
        sys.exit(f"{done.stderr[-4000:]}\nThe run in {folder} failed.")
    return Run(children_seconds() - before, done.stdout + done.stderr)


def children_seconds() -> float:
    usage = resource.getrusage(resource.RUSAGE_CHILDREN)
    return usage.ru_utime + usage.ru_stime


def copy_checkout(checkout: Path, target: Path) -> Path:
    for name in ("config", "envs", "profiles", "workflow"):
        if (checkout / name).exists():
            shutil.copytree(checkout / name, target / name)
    shutil.copy(checkout / "Snakefile", target)
    return target.resolve()


def compare_with_release(ours: Path, released: Path) -> None:
    """Every figure of the release must still be there. Methods that have improved will differ."""
    for track, keys in KEYS.items():
        new, old = (
            pd.read_parquet(own / f"results/demo/metrics/{track}.parquet").set_index(keys)["value"]
            for own in (ours, released)
        )
        assert old.index.isin(new.index).all(), old.index.difference(new.index)
        change = new[old.index] - old
        print(
            f"{track}: all {len(old)} of the release's figures are there, among {len(new)}; "
            f"{(change.abs() < 1e-6).sum()} are equal, and the mean change is {change.mean():+.4f}"
        )


def compare_with_cold(ours: Path, cold: Path) -> None:
    tables = sorted((cold / "results/demo").glob("[mp]*/*.parquet"))  # metrics and predictions
    assert tables
    for table in tables:
        forked = pd.read_parquet(ours / table.relative_to(cold))
        pd.testing.assert_frame_equal(forked, pd.read_parquet(table), check_exact=True)
    print(f"All {len(tables)} tables of metrics and predictions equal the forked run's exactly")


@app.command()
def demo(release: Path, keep: Keep = None) -> None:
    """The demo against the release's, and against itself with every job started afresh."""
    with tempfile.TemporaryDirectory() as temporary:
        work = keep or Path(temporary)
        ours = copy_checkout(HOME, work / "ours")
        cold = copy_checkout(HOME, work / "cold")
        released = copy_checkout(release, work / "released")
        seconds = snakemake(ours, *DEMO).seconds
        print(f"The demo: {seconds:.1f} s", flush=True)
        other = snakemake(released, *DEMO).seconds
        print(f"The release's: {other:.1f} s. We take {seconds / other:.2f} of that", flush=True)
        compare_with_release(ours, released)
        other = snakemake(cold, *DEMO, **{COLD_VARIABLE: "1"}).seconds
        print(f"With no fork server: {other:.1f} s. We take {seconds / other:.2f} of that")
        compare_with_cold(ours, cold)


def pretend_finished(folder: Path, options: tuple[str, ...]) -> int:
    """Reads the user's files, which later runs watch, and makes all other outputs as empty stubs.

    Planning never opens an output, so it does the same work as after a real run.
    """
    snakemake(folder, "--until", "read_retrieval", "read_published", *options)
    listing = snakemake(folder, "--summary", *options).output.splitlines()
    names = [line.partition("\t")[0] for line in listing]
    outputs = [folder / name for name in names if name.startswith(("results/", "resources/"))]
    for path in outputs:
        path.parent.mkdir(parents=True, exist_ok=True)
        if path.suffix:
            path.touch()
        else:
            path.mkdir(exist_ok=True)
    snakemake(folder, "--touch", "--forceall", *options)
    return len(outputs)


@app.command()
def idle(data_dir: Path, repeats: int = 5, keep: Keep = None) -> None:
    """The subset preset with nothing left to do, against an empty Snakefile."""
    options = ("--configfile", "config/subset.yaml", "--config", f"data_dir={data_dir.resolve()}")
    with tempfile.TemporaryDirectory() as temporary:
        work = keep or Path(temporary)
        subset = copy_checkout(HOME, work / "subset")
        (empty := work.resolve() / "empty").mkdir()
        (empty / "Snakefile").touch()
        print(f"The subset has {pretend_finished(subset, options)} outputs", flush=True)
        pairs = [(snakemake(subset, *options), snakemake(empty)) for _ in range(repeats)]
    assert all("Nothing to be done" in run.output for pair in pairs for run in pair)
    ours, bare = (median(run.seconds for run in runs) for runs in zip(*pairs, strict=True))
    print(f"With nothing to do: {ours:.2f} s, against {bare:.2f} s: {ours / bare:.2f} times")


if __name__ == "__main__":
    app()
