"""What NVIDIA's driver says of its GPU, and which build of torch suits it."""

import platform
import subprocess
from collections.abc import Collection

# The compute capabilities, as 86 for 8.6, that the tested torch's builds have kernels for: by CUDA
# version, newest first, and by processor. A test holds this to torch's own table.
KERNELS = {
    "13.0": {"x86_64": {75, 80, 86, 90, 100, 120}, "aarch64": {80, 90, 100, 110, 120}},
    "12.6": {"x86_64": {50, 60, 70, 75, 80, 86, 90}, "aarch64": {80, 90}},
}
INTEGRATED = {53, 62, 72, 87}  # a Jetson runs only kernels that were built for it
LEAST_DRIVERS = {"11": 450, "12": 525, "13": 580}  # by CUDA's major version


def describe_gpu() -> str:
    """Returns the first NVIDIA GPU's name, driver version and compute capability, if any."""
    query = ["nvidia-smi", "--query-gpu=name,driver_version,compute_cap", "--format=csv,noheader"]
    try:
        listing = subprocess.run(query, capture_output=True, text=True, timeout=30, check=True)
    except (OSError, subprocess.SubprocessError):
        return ""
    return listing.stdout.partition("\n")[0].strip()


def advice(gpu: str, build: str | None, kernels: Collection[int] = ()) -> str:
    """Says what to do about an NVIDIA GPU that torch cannot use.

    `gpu` is as `describe_gpu` gives it. `build` is the installed torch's CUDA version, and
    `kernels` are the capabilities that it was compiled for, if it says.
    """
    try:
        name, driver, capability = (field.strip() for field in gpu.rsplit(",", 2))
        card, driver_number = int(capability.replace(".", "")), int(driver.partition(".")[0])
    except ValueError:
        return "nvidia-smi reports no GPU. Install NVIDIA's driver, or use device: cpu."
    has_kernels = bool(build) and runs_on(card, kernels or _kernels_of(str(build)))
    if build and has_kernels and driver_number >= _least_driver(build):
        return f"The {name} suits this torch. See if it is busy, or hidden by CUDA_VISIBLE_DEVICES."
    builds = [version for version in KERNELS if runs_on(card, _kernels_of(version))]
    for version in builds:
        if driver_number >= _least_driver(version):
            return (
                f"The {name} with driver {driver} needs another build of torch: "
                f"{_installing(version)} (docs/install.md)."
            )
    if build and has_kernels:
        least = _least_driver(build)
        return f"The {name} needs a newer driver than {driver}: install driver {least} or later."
    if builds:
        return (
            f"The {name} needs a newer driver than {driver}, and another build of torch: install "
            f"driver {_least_driver(builds[0])} or later, and {_installing(builds[0])} "
            "(docs/install.md)."
        )
    return (
        f"No build of torch that we know of has kernels for the {name} (compute capability "
        f"{capability}). Use device: cpu."
    )


def runs_on(card: int, kernels: Collection[int]) -> bool:
    """Tells whether a kernel runs on a card, as it does on the later ones of its generation."""
    if card in INTEGRATED:
        return card in kernels
    return any(kernel // 10 == card // 10 and kernel <= card for kernel in kernels)


def _kernels_of(build: str) -> set[int]:
    processor = "aarch64" if platform.machine() == "aarch64" else "x86_64"
    return KERNELS.get(build, {}).get(processor, set())


def _least_driver(build: str) -> int:
    return LEAST_DRIVERS.get(build.partition(".")[0], max(LEAST_DRIVERS.values()))


def _installing(build: str) -> str:
    return f"run `make install TORCH=cu{build.replace('.', '')}`"
