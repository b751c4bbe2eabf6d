"""What NVIDIA's driver says of its GPU, and which build of torch suits it."""

import subprocess

VOLTA_AND_OLDER = (7, 5)  # CUDA 13 dropped the compute capabilities below this
CUDA_13_DRIVER = 580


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
