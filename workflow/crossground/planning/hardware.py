"""Guesses, without loading torch, whether jobs will find a GPU."""

import os
import platform
import shutil


def expects_gpu(device: str) -> bool:
    if device != "auto":
        return device != "cpu"
    if platform.system() == "Darwin":
        return platform.machine() == "arm64"
    hidden = os.environ.get("CUDA_VISIBLE_DEVICES") in ("", "-1")
    return not hidden and shutil.which("nvidia-smi") is not None
