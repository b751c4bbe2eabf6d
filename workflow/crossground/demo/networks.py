"""Untrained networks with seeded weights, saved as timm saves pretrained ones."""

import json
from pathlib import Path
from typing import Any

import safetensors.torch
import timm
import torch


def write_seeded_network(
    folder: Path, architecture: str, seed: int, side: int, **arguments: Any
) -> None:
    torch.manual_seed(seed)
    network = timm.create_model(architecture, **arguments)
    folder.mkdir(parents=True)
    safetensors.torch.save_file(network.state_dict(), folder / "model.safetensors")
    preprocessing = {"input_size": [3, side, side], "crop_pct": 1.0, "crop_mode": "squash"}
    config = {
        "architecture": architecture,
        "model_args": arguments,
        "pretrained_cfg": preprocessing
        | {"mean": [0.5] * 3, "std": [0.25] * 3, "num_classes": 1000},
    }
    (folder / "config.json").write_text(json.dumps(config), "utf-8")
