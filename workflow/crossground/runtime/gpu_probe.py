"""Tries a GPU with real work, and says what to install if it fails.

As a program it prints the fault, so that a process without torch can ask.
"""

import re
import sys
import warnings
from functools import cache

from crossground.runtime.nvidia import advice, describe_gpu


@cache
def gpu_fault(device: str) -> str | None:
    """Says why `mps`, `cuda` or a card such as `cuda:1` cannot be used.

    It returns None if a convolution and a matrix product give the right answer there.
    """
    import torch

    with warnings.catch_warnings():
        warnings.simplefilter("ignore")  # torch warns of what the remedy says
        try:
            ones = torch.ones(1, 1, 8, 8, device=device)
            if float(torch.nn.functional.conv2d(ones @ ones, ones)) == 8**3:
                return None
            cause = "a wrong sum"
        except (RuntimeError, AssertionError) as error:
            cause = str(error).strip().splitlines()[0][:200]
        remedy = "Use device: cpu." if device == "mps" else _cuda_remedy(device)
    return f"torch {torch.__version__} cannot use {device} ({cause}). {remedy}"


def _cuda_remedy(device: str) -> str:
    import torch

    gpu, number = describe_gpu(), int(device.partition(":")[2] or 0)
    if number >= (count := torch.cuda.device_count()) > 0:
        cards = ", ".join(f"cuda:{card}" for card in range(count))
        return f"Choose among the cards that it sees: {cards}."
    if gpu and torch.cuda.is_initialized():  # the first card of nvidia-smi may be another
        card, driver = torch.cuda.get_device_properties(number), gpu.rsplit(",", 2)[1]
        gpu = f"{card.name},{driver},{card.major}.{card.minor}"
    kernels = re.findall(r"sm_(\d+)", " ".join(torch.cuda.get_arch_list()))
    return advice(gpu, torch.version.cuda, list(map(int, kernels)))


if __name__ == "__main__":
    print(gpu_fault(sys.argv[1]) or "")
