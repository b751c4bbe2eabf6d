"""Tunes Fast R-CNN as the workflow does, but for one core, and gives its AP on held-out photos.

`ANNOTATIONS` and `IMAGES` are folders of PASCAL VOC files. `MODEL` names a timm VGG or ResNet.
"""

import time
from pathlib import Path

import numpy as np
import pandas as pd
import torch
import typer

from crossground.data.annotations.named_boxes import CORNERS
from crossground.data.files import Files
from crossground.data.formats.voc import read_pictures
from crossground.encoders.regions.fast_rcnn import FastRcnnRegions, FastRcnnSettings, TuningSettings
from crossground.errors import Faults
from crossground.localization.detection.average_precision import match_boxes, mean_precision
from crossground.localization.training.fast_rcnn_tuning import FastRcnn, photos_of, tune
from crossground.localization.training.voc_photos import photo_table
from crossground.runtime.devices import encoding
from crossground.runtime.precision import has_bfloat16
from crossground.runtime.process import keep_freed_memory
from crossground.runtime.progress import progress
from crossground.sources.models import from_hub
from crossground.store.place import store_folder

HELD_OUT, SHORT_SIDE = 200, 320
SMALL = TuningSettings(
    proposals=300, steps=1000, regions=32, optimizer="adam", learning_rate=1e-4, trunk=False
)


def main(annotations: Path, images: Path, model: str) -> None:
    keep_freed_memory()
    torch.manual_seed(0)
    table = photo_table([annotations, images], SMALL.proposals, store_folder())
    table = table.sample(frac=1, random_state=0)
    (photos, names) = photos_of(table)
    ids = list(table["image_id"][:HELD_OUT])
    settings = FastRcnnSettings(kind="fast_rcnn", model=str(from_hub(model)), short_side=SHORT_SIDE)
    detector = FastRcnn(FastRcnnRegions(settings, "auto", "float32"), len(names))
    start = time.process_time()
    losses = tune(detector, photos[HELD_OUT:], SMALL, has_bfloat16())
    seconds = time.process_time() - start
    first, last = np.mean(losses[:50]), np.mean(losses[-50:])
    print(f"{seconds:.0f} s; the loss fell from {first:.2f} to {last:.2f}", flush=True)
    with encoding(detector.device, "bfloat16" if has_bfloat16() else "float32"):
        tested = progress(zip(ids, photos, strict=False), "Detecting", HELD_OUT)
        found = pd.concat(
            detector.detect(photo, names).assign(image_id=key) for key, photo in tested
        )
    truth = pd.DataFrame(
        [
            (picture.id, name, *box, ignored)
            for picture in read_pictures(Files([annotations, images]), Faults(annotations))
            for name, box, ignored in picture.boxes
        ],
        columns=["image_id", "name", *CORNERS, "ignored"],
    )
    precisions = mean_precision(match_boxes(found, truth, ids))
    print(f"AP50 {precisions[0]:.3f}, AP {precisions.mean():.3f}, on {HELD_OUT} held-out photos")


if __name__ == "__main__":
    typer.run(main)
