"""Spreads a command's encoding over a cluster or several GPUs, as `--profile` does."""

from __future__ import annotations

import shutil
import subprocess
import sys
import tempfile
from collections.abc import Sequence
from contextvars import Token
from pathlib import Path
from typing import TYPE_CHECKING, Any, Self

import platformdirs

from crossground.encoders.spreading import SPREADER, Spreader
from crossground.errors import InputError, printable
from crossground.pipeline.running.cards import usable_cards
from crossground.specs.home import HOME
from crossground.store.place import JOBS, writable_store

if TYPE_CHECKING:
    from crossground.encoders.recipe import Recipe

# Less work than this, in processor seconds, is done before a job would have started.
LEAST_SECONDS, LEAST_SECONDS_ON_CARDS = 15, 3000
WHAT = {"images": "pictures", "texts": "texts", "regions": "pictures' regions"}


class Cluster:
    """Within its `with` block, large amounts of encoding become Snakemake jobs.

    The jobs fill the feature store, and the call that needed them then finishes from it. So the
    store, the pictures and the model must lie on a disk that all nodes share.

    Args:
        profiles: Snakemake profiles, of which later ones win: `slurm`, `gpu`, `default` for this
            machine's cores, or a folder of your own. With none, jobs are used only to keep several
            GPUs of this machine busy.

    Example:
        with Cluster("slurm", "profiles/my-site"):
            Auditor().audit("shards", out="audit")
    """

    def __init__(self, *profiles: str | Path) -> None:
        self._jobs = _Jobs(list(map(profile_folder, profiles)))
        self._outer: list[Token[Spreader | None]] = []

    def __enter__(self) -> Self:
        self._outer.append(SPREADER.set(self._jobs))
        return self

    def __exit__(self, *_: object) -> None:
        SPREADER.reset(self._outer.pop())


class _Jobs:
    def __init__(self, profiles: list[Path]) -> None:
        self.profiles = profiles

    def takes(self, recipe: Recipe, count: int) -> bool:
        seconds = count * (recipe.record.cost.seconds or 1)
        if self.profiles:
            return seconds >= LEAST_SECONDS
        is_large = recipe.device == "cuda" and seconds >= LEAST_SECONDS_ON_CARDS
        return is_large and len(usable_cards(recipe.device)) > 1

    def encode(self, recipe: Recipe, items: Sequence[Any]) -> None:
        from crossground.pipeline.jobs.handed_items import hand_over

        recipe.namespace.create()  # a store that cannot be written is known before any job
        home = writable_store(recipe.store, JOBS).absolute() / JOBS
        home.mkdir(exist_ok=True)
        folder = Path(tempfile.mkdtemp(prefix=f"{recipe.role}-", dir=home))
        hand_over(folder, recipe, items)
        print(f"Encoding {len(items):,} {WHAT[recipe.role]} as Snakemake jobs.", file=sys.stderr)
        try:
            if self._run_in(folder):
                shutil.rmtree(failed := home / "last-failure", ignore_errors=True)
                folder.rename(failed)
                raise InputError(
                    f"Some encoding jobs failed{_first_cause(failed)}. Their logs are in {failed}. "
                    "What was encoded is kept, so the same command goes on from there."
                )
        finally:
            shutil.rmtree(folder, ignore_errors=True)

    def _run_in(self, folder: Path) -> int:
        command = [sys.executable, "-P", "-m", "snakemake", "--keep-going", "--quiet", "rules"]
        command += ["--snakefile", str(HOME / "workflow/rules/command_jobs.smk")]
        for profile in self.profiles or [profile_folder("default")]:
            command += ["--profile", str(profile)]
        # The command's own output, which may be JSON for a pipe, must stay clean.
        with subprocess.Popen(command, cwd=folder, stdout=2) as snakemake:
            try:
                return snakemake.wait()
            except KeyboardInterrupt:
                snakemake.wait()  # it has the signal too, and cancels its jobs
                raise


def profile_folder(name: str | Path) -> Path:
    """Finds a profile as Snakemake does, and else among the built-in ones."""
    shared = (
        platformdirs.user_config_path("snakemake"),
        platformdirs.site_config_path("snakemake"),
    )
    places = [Path(), *shared, HOME / "workflow" / "profiles"]
    for folder in (place / Path(name).expanduser() for place in places):
        if any(folder.glob("config*.yaml")):
            return folder.absolute()
    raise InputError(
        f"{name}: is not a Snakemake profile. Give slurm, gpu, default, or a folder with a "
        "config.yaml"
    )


def _first_cause(folder: Path) -> str:
    for log in sorted(folder.glob("logs/*.log")):
        if cause := log.read_text("utf-8", "replace").partition("Error: ")[2].strip():
            return f" ({printable(cause.splitlines()[0])})"
    return ""
