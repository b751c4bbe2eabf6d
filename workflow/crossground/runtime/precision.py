"""Chooses the precision that an encoder runs at, without loading torch."""

from functools import cache
from pathlib import Path

from crossground.runtime.hardware import device_kind


@cache
def processor_flags() -> frozenset[str]:
    listing = Path("/proc/cpuinfo")
    lines = listing.read_text(encoding="utf-8").splitlines() if listing.exists() else []
    return frozenset(next((line for line in lines if line.startswith("flags")), "").split())


def has_bfloat16() -> bool:
    return "avx512_bf16" in processor_flags()


def has_vnni() -> bool:
    return "avx512_vnni" in processor_flags()


def choose_precision(asked: str, device: str, network: str | None, sensitive: bool = False) -> str:
    """Returns the precision that an encoder runs at on this device.

    Only networks have a choice. `int8` is for transformers on a CPU; else it means `auto`.
    """
    if network is None:
        return "float32"
    if asked == "auto" or (asked == "int8" and (device, network) != ("cpu", "transformer")):
        if device == "cpu" and has_bfloat16() and not sensitive:
            return "bfloat16"
        return "float16" if device_kind(device) == "cuda" else "float32"
    return asked


def precision_to_repeat(trained: str | None, device: str) -> str:
    """Returns the precision that matches a model folder's vectors. A folder may name none."""
    if trained is None:
        return "float16" if device_kind(device) == "cuda" else "float32"
    # Half precision is slow to emulate, and the device's own choice is as close as rounding.
    return "auto" if trained in ("float16", "bfloat16") else trained
