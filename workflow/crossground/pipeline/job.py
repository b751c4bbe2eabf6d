"""What every rule's script does around its work: logging, thread limits, provenance, errors."""

import ctypes
import os
import platform
import sys
import traceback
from collections.abc import Iterator
from contextlib import contextmanager, redirect_stderr, redirect_stdout
from pathlib import Path
from typing import Any, TextIO

from threadpoolctl import threadpool_limits

from crossground.errors import InputError
from crossground.pipeline.hardware import own_gpu_kind
from crossground.store import files as storage
from crossground.version import __version__

THREAD_VARIABLES = (
    "OMP_NUM_THREADS",
    "MKL_NUM_THREADS",
    "OPENBLAS_NUM_THREADS",
    "RAYON_NUM_THREADS",
    "OPENCV_FOR_THREADS_NUM",
)
LINES_ON_SCREEN = 40
M_TRIM_THRESHOLD, M_MMAP_THRESHOLD, KEPT_BYTES = -1, -3, 256 << 20


class _Tee:
    """Writes to the log and to the terminal."""

    def __init__(self, log: TextIO, terminal: TextIO) -> None:
        self.log, self.terminal = log, terminal

    def write(self, text: str) -> int:
        self.terminal.write(text)
        return self.log.write(text)

    def __getattr__(self, name: str) -> Any:
        return getattr(self.terminal, name)


def limit_threads(threads: int) -> None:
    """Holds BLAS, torch and OpenCV to `threads`, whether they are loaded already or later."""
    os.environ.update(dict.fromkeys(THREAD_VARIABLES, str(threads)))
    threadpool_limits(threads)
    if "torch" in sys.modules:
        sys.modules["torch"].set_num_threads(threads)
    if "cv2" in sys.modules:
        sys.modules["cv2"].setNumThreads(threads)


def keep_freed_memory() -> None:
    """glibc gives each large tensor back to the system, and the next layer pays to get it again."""
    if platform.libc_ver()[0] == "glibc":
        for setting in (M_TRIM_THRESHOLD, M_MMAP_THRESHOLD):
            ctypes.CDLL(None).mallopt(setting, KEPT_BYTES)


def device_of(rule: Any) -> str:
    """A job that was given no GPU uses none, whatever its machine has."""
    if not rule.resources.get("gpu"):
        return "cpu"
    return own_gpu_kind() if rule.config["device"] == "auto" else str(rule.config["device"])


@contextmanager
def job(script: dict[str, Any]) -> Iterator[Any]:
    """Yields the `snakemake` object in a script's globals.

    `print` goes to the log; progress and errors go to the screen too.
    """
    snakemake = script["snakemake"]
    limit_threads(snakemake.threads)
    os.environ.setdefault("CUBLAS_WORKSPACE_CONFIG", ":4096:8")  # makes cuBLAS repeatable
    storage.provenance.update(
        version=__version__,
        rule=snakemake.rule,
        wildcards=dict(snakemake.wildcards.items()),
        config=dict(snakemake.params.items()),
        generated_data=snakemake.config["generated"] is not None,
    )
    path, terminal = Path(snakemake.log[0]), sys.stderr
    with path.open("w", encoding="utf-8", buffering=1) as log:
        tee: Any = _Tee(log, terminal)
        try:
            with redirect_stdout(log), redirect_stderr(tee):
                yield snakemake
        except InputError as error:
            lines = str(error).splitlines()
            if len(lines) > LINES_ON_SCREEN:
                lines[LINES_ON_SCREEN:] = [f"  ... the whole list is in {path}"]
            print("\nError:", "\n".join(lines), end="\n\n", file=terminal)
            print(f"Error: {error}", file=log)
            sys.exit(1)
        except Exception:
            traceback.print_exc(file=log)
            raise
