"""Tries a GPU with real work, and says what to install if it fails.

As a program it prints the fault, so that a process without torch can ask.
"""

import subprocess
import sys
import warnings
from functools import cache

VOLTA_AND_OLDER = (7, 5)  # CUDA 13 dropped the compute capabilities below this
CUDA_13_DRIVER = 580


@cache
def gpu_fault(kind: str) -> str | None:
    """None if a convolution and a matrix product give the right answer on `cuda` or `mps`."""
    import torch

    try:
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")
            ones = torch.ones(1, 1, 8, 8, device=kind)
            total = float(torch.nn.functional.conv2d(ones @ ones, ones))
        cause = None if total == 8**3 else "a wrong sum"
    except (RuntimeError, AssertionError) as error:
        cause = str(error).strip().splitlines()[0][:200]
    if cause is None:
        return None
    remedy = advice(describe_gpu(), torch.version.cuda) if kind == "cuda" else "Use device: cpu."
    return f"torch {torch.__version__} cannot use {kind} ({cause}). {remedy}"


def describe_gpu() -> str:
    """The first NVIDIA GPU's name, driver version and compute capability; empty if none."""
    query = ["nvidia-smi", "--query-gpu=name,driver_version,compute_cap", "--format=csv,noheader"]
    try:
        listing = subprocess.run(query, capture_output=True, text=True, timeout=30, check=True)
    except (OSError, subprocess.SubprocessError):
        return ""
    return listing.stdout.partition("\n")[0].strip()


def advice(gpu: str, build: str | None) -> str:
    """`gpu` is as `describe_gpu` gives it, and `build` is torch's CUDA version."""
    try:
        name, driver, capability = (field.strip() for field in gpu.rsplit(",", 2))
        old_card = tuple(map(int, capability.split("."))) < VOLTA_AND_OLDER
        old_driver = int(driver.partition(".")[0]) < CUDA_13_DRIVER
    except ValueError:
        return "nvidia-smi reports no GPU. Install NVIDIA's driver, or use device: cpu."
    if build is None or (int(build.partition(".")[0]) >= 13 and (old_card or old_driver)):
        wanted = "cu126" if old_card or old_driver else "cu130"
        return (
            f"The {name} with driver {driver} needs another build of torch: "
            f"run `make install TORCH={wanted}` (docs/scale.md)."
        )
    return f"The {name} suits this torch. See if it is busy, or hidden by CUDA_VISIBLE_DEVICES."


if __name__ == "__main__":
    print(gpu_fault(sys.argv[1]) or "")
