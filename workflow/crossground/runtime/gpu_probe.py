"""Tries a GPU with real work, and says what to install if it fails.

As a program it prints the fault, so that a process without torch can ask.
"""

import sys
import warnings
from functools import cache

from crossground.runtime.nvidia import advice, describe_gpu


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


if __name__ == "__main__":
    print(gpu_fault(sys.argv[1]) or "")
