"""What this machine offers a run, found out without loading torch."""

import os
import platform
import re
import shutil
import subprocess
import sys
from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import NamedTuple

from crossground.errors import InputError
from crossground.runtime.nvidia import describe_gpu
from crossground.store.digests import LEDGERS, digest

DEVICE = re.compile(r"auto|cpu|mps|cuda(:(0|[1-9][0-9]?))?")
PROBE_SECONDS = 300  # importing torch from a cold network disk takes minutes
MEMORY_LIMITS = ("/sys/fs/cgroup/memory.max", "/sys/fs/cgroup/memory/memory.limit_in_bytes")


class Gpu(NamedTuple):
    """The GPU that this machine has, if any.

    `kind` is cuda, mps or None. `fault` says why a GPU that is there cannot be used.
    """

    kind: str | None
    name: str = ""
    fault: str | None = None


def own_gpu_kind() -> str:
    return "mps" if platform.system() == "Darwin" else "cuda"


def device_kind(device: str) -> str:
    """Returns a device's name without its number: `cuda` for `cuda:1`."""
    return device.partition(":")[0]


def device_named(name: str, store: Path) -> str:
    """Returns cpu, mps, cuda or cuda:N, for a command run here. `auto` takes a GPU that works."""
    if not DEVICE.fullmatch(str(name)):
        raise InputError(
            f"the device is auto, cpu, mps, cuda or a card such as cuda:1, not '{name}'"
        )
    return (find_gpu(store).kind or "cpu") if name == "auto" else str(name)


def expects_gpu(device: str, store: Path) -> bool:
    """Tells whether jobs will have a GPU.

    A named device is taken on trust, since a cluster's login node has none.
    """
    return find_gpu(store).kind is not None if device == "auto" else device != "cpu"


@cache
def find_gpu(store: Path) -> Gpu:
    """Tries the GPU in another process. A success is remembered for this torch and driver."""
    kind, visible = own_gpu_kind(), os.environ.get("CUDA_VISIBLE_DEVICES")
    if kind == "mps":
        is_arm = platform.machine() == "arm64"
        name = f"Apple silicon, macOS {platform.mac_ver()[0]}" if is_arm else ""
    else:
        name = describe_gpu() if visible not in ("", "-1") and shutil.which("nvidia-smi") else ""
    if not name:
        return Gpu(None)
    from importlib.metadata import PackageNotFoundError, version  # slow to import

    try:
        passed = store / LEDGERS / f"gpu-{digest(name, visible, sys.prefix, version('torch'))}"
    except PackageNotFoundError:  # it lives in the rules' conda environments
        return Gpu(kind, name)
    if not passed.exists():
        if fault := _probe(kind):
            return Gpu(None, name, fault)
        with suppress(OSError):
            passed.parent.mkdir(parents=True, exist_ok=True)
            passed.touch()
    return Gpu(kind, name)


def _probe(kind: str) -> str:
    command = [sys.executable, "-m", "crossground.runtime.gpu_probe", kind]
    try:
        return subprocess.check_output(command, text=True, timeout=PROBE_SECONDS).strip()
    except subprocess.SubprocessError as error:
        return f"trying the GPU failed: {error}"


def memory_mb() -> int:
    """Returns the machine's memory, or its container's limit if that is less."""
    limits = [os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE")]
    for name in MEMORY_LIMITS:
        with suppress(OSError, ValueError):
            limits.append(int(Path(name).read_bytes()))
    return min(limits) // 10**6
