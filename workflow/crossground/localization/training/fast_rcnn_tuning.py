"""Tunes a Fast R-CNN region encoder for detection (Girshick 2015)."""

from collections.abc import Sequence
from contextlib import nullcontext
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
import torch
from PIL import ImageOps
from torch import nn
from torch.nn.functional import smooth_l1_loss

from crossground.data.annotations.named_boxes import CORNERS
from crossground.data.boxes import HIT, distinct, from_unit, iou, to_unit
from crossground.data.pictures.images import load_image
from crossground.encoders.regions.fast_rcnn import FastRcnnRegions, TuningSettings
from crossground.errors import InputError
from crossground.localization.training.checkpoints import Checkpoint
from crossground.runtime.devices import (
    prefetch,
    repeatable,
    to_device,
    to_numpy,
    training_precision,
)
from crossground.runtime.progress import progress

OFFSET_SCALE = np.array([0.1, 0.1, 0.2, 0.2], np.float32)
LEAST_BACKGROUND_IOU, OBJECT_SHARE, SUPPRESSED_IOU = 0.1, 0.25, 0.3
WARM_UP_STEPS, CHECKPOINT_STEPS = 100, 500


class Photo(NamedTuple):
    """Holds a training photo with its proposals and true boxes.

    Classes count from 1; 0 is the background.
    """

    path: str
    size: tuple[int, int]
    proposals: np.ndarray
    truth: np.ndarray
    classes: np.ndarray


class Sampled(NamedTuple):
    pixels: torch.Tensor
    edges: np.ndarray
    classes: np.ndarray
    offsets: np.ndarray


class FastRcnn(nn.Module):
    """Puts a classifier, and a box regressor for each class, on top of the encoder's network."""

    def __init__(self, encoder: FastRcnnRegions, classes: int) -> None:
        super().__init__()
        self.encoder, self.network = encoder, encoder.network
        width = getattr(self.network, "head_hidden_size", self.network.num_features)
        self.classifier = nn.Linear(width, classes + 1)
        self.regressor = nn.Linear(width, 4 * (classes + 1))
        for layer, spread in ((self.classifier, 0.01), (self.regressor, 0.001)):
            nn.init.normal_(layer.weight, std=spread)
            nn.init.zeros_(layer.bias)
        self.device = next(self.network.parameters()).device
        self.to(self.device)

    def forward(self, pixels: torch.Tensor, edges: np.ndarray) -> tuple[torch.Tensor, torch.Tensor]:
        """Returns each box's class logits, and its offsets for each class."""
        batch = to_device(pixels[None], self.device).contiguous(memory_format=torch.channels_last)
        vectors = self.encoder.encode(batch, [to_device(edges, self.device)])[0][1]
        return self.classifier(vectors).float(), self.regressor(vectors).float().unflatten(
            1, (-1, 4)
        )

    def loss(self, sampled: Sampled) -> torch.Tensor:
        """Returns the mean over the regions of the log loss, plus smooth L1 on an object's own
        offsets."""
        logits, offsets = self(sampled.pixels, sampled.edges)
        classes, wanted = (to_device(array, self.device) for array in sampled[2:])
        rows, on_object = torch.arange(len(classes)), classes > 0
        predicted = offsets[rows, classes]
        moved = smooth_l1_loss(predicted[on_object], wanted[on_object], reduction="sum")
        # torch does not promise that `cross_entropy` is repeatable on CUDA.
        return (moved - logits.log_softmax(dim=1)[rows, classes].sum()) / len(classes)

    def detect(self, photo: Photo, names: Sequence[str]) -> pd.DataFrame:
        """Returns the `name`, corners and `score` of each class's distinct boxes."""
        edges, rows = to_unit(photo.proposals, *photo.size), []
        logits, offsets = self(self.encoder.prepare(load_image(photo.path, photo.size)), edges)
        chances = to_numpy(logits.softmax(dim=1))
        moves = to_numpy(offsets)
        for number, name in enumerate(names, 1):
            boxes = from_unit(moved_by(edges, moves[:, number]), *photo.size)
            scores = chances[:, number]
            rows += [
                (name, *boxes[n], scores[n]) for n in distinct(boxes, scores, SUPPRESSED_IOU, 20)
            ]
        return pd.DataFrame(rows, columns=["name", *CORNERS, "score"])


def photos_of(table: pd.DataFrame) -> tuple[list[Photo], list[str]]:
    """Returns the photos of a `voc_photos.photo_table`, and the classes' names."""
    names = sorted({name for listed in table["names"] for name in listed})
    photos = [
        Photo(
            row.path,
            (int(row.size[0]), int(row.size[1])),
            np.reshape(row.proposals, (-1, 4)),
            np.reshape(row.truth, (-1, 4)),
            1 + np.array(list(map(names.index, row.names)), int),
        )
        for row in table.itertuples()
    ]
    return photos, names


def offsets_between(edges: np.ndarray, targets: np.ndarray) -> np.ndarray:
    """Returns the shift of the centre in sides, and the log ratio of the sides."""
    (centres, sides) = _centres(edges)
    (to_centres, to_sides) = _centres(targets)
    return np.hstack([(to_centres - centres) / sides, np.log(to_sides / sides)]) / OFFSET_SCALE


def moved_by(edges: np.ndarray, offsets: np.ndarray) -> np.ndarray:
    (centres, sides) = _centres(edges)
    offsets = offsets * OFFSET_SCALE
    centres = centres + sides * offsets[:, :2]
    sides = sides * np.exp(offsets[:, 2:].clip(max=4))
    return np.hstack([centres - sides / 2, centres + sides / 2])


def sample_regions(
    photo: Photo, count: int, rng: np.random.Generator
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Samples boxes, their classes and their nearest true boxes.

    Background near objects comes first.
    """
    boxes = np.vstack([photo.truth, photo.proposals])
    overlaps = iou(boxes[:, None], photo.truth)
    best = overlaps.max(axis=1)
    nearest = overlaps.argmax(axis=1)
    order = rng.permutation(len(boxes))
    objects = order[best[order] >= HIT][: round(OBJECT_SHARE * count)]
    others = order[best[order] < HIT]
    others = others[np.argsort(best[others] < LEAST_BACKGROUND_IOU, kind="stable")]
    rows = np.concatenate([objects, others])[:count]
    return (
        boxes[rows],
        photo.classes[nearest[rows]] * (best[rows] >= HIT),
        photo.truth[nearest[rows]],
    )


def tune(
    model: FastRcnn,
    photos: Sequence[Photo],
    settings: TuningSettings,
    bfloat16: bool = False,
    checkpoint: Checkpoint | None = None,
) -> list[float]:
    """Trains in place, and returns each step's loss. `bfloat16` is for a processor that has it.

    Every draw follows from the seed and the step alone, so a resumed run is the same run.
    """
    optimizer = _optimizer(model, settings)
    photos = [photo for photo in photos if len(photo.truth)]
    losses: list[float] = (checkpoint and checkpoint.restore(model, optimizer)) or []

    def load(step: int) -> list[Sampled]:
        places = range(step * settings.images, (step + 1) * settings.images)
        return [_sampled(model.encoder, photos, settings, place) for place in places]

    batches = prefetch(load, range(len(losses), settings.steps), model.device)
    for batch in progress(batches, "Tuning Fast R-CNN", settings.steps - len(losses)):
        step = len(losses)
        share = min(1, (step + 1) / WARM_UP_STEPS) * (1 if step < 0.75 * settings.steps else 0.1)
        for group in optimizer.param_groups:
            group["lr"] = settings.learning_rate * group["factor"] * share
        torch.manual_seed(settings.seed * 1_000_003 + step)
        with repeatable(model.device):
            losses.append(_step(model, optimizer, batch, bfloat16))
        if checkpoint and len(losses) % checkpoint.every == 0:
            checkpoint.save(model, optimizer, losses)
    model.eval()
    return losses


def _step(
    model: FastRcnn, optimizer: torch.optim.Optimizer, batch: list[Sampled], bfloat16: bool
) -> float:
    optimizer.zero_grad()
    total, on_cpu = 0.0, bfloat16 and model.device.type == "cpu"
    for sampled in batch:
        with training_precision(model.device), torch.autocast("cpu") if on_cpu else nullcontext():
            loss = model.loss(sampled) / len(batch)
        loss.backward()
        total += loss.item()
    if not np.isfinite(total):
        raise InputError("Fast R-CNN diverged; lower the regions' tuning.learning_rate")
    optimizer.step()
    return total


def _centres(edges: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    return (edges[:, :2] + edges[:, 2:]) / 2, edges[:, 2:] - edges[:, :2]


def _sampled(
    encoder: FastRcnnRegions, photos: Sequence[Photo], settings: TuningSettings, place: int
) -> Sampled:
    epoch, turn = divmod(place, len(photos))
    photo = photos[np.random.default_rng([settings.seed, 0, epoch]).permutation(len(photos))[turn]]
    rng = np.random.default_rng([settings.seed, 1, place])
    image = load_image(photo.path, photo.size)
    boxes, classes, targets = sample_regions(photo, settings.regions, rng)
    edges = to_unit(boxes, *photo.size)
    wanted = to_unit(targets, *photo.size)
    if rng.random() < 0.5:
        image = ImageOps.mirror(image)
        for flipped in (edges, wanted):
            flipped[:, [0, 2]] = 1 - flipped[:, [2, 0]]
    return Sampled(encoder.prepare(image), edges, classes, offsets_between(edges, wanted))


def _optimizer(model: FastRcnn, settings: TuningSettings) -> torch.optim.Optimizer:
    """Makes the optimizer. Batch norm stays as it was trained, since a step has so few images."""
    stages = [model.encoder.head, *[model.encoder.late] * settings.trunk]
    tuned = []
    for layer in (module for stage in stages for module in stage.modules()):
        if isinstance(layer, nn.Conv2d | nn.Linear):
            tuned += list(layer.requires_grad_().parameters())
        elif isinstance(layer, nn.Dropout):
            layer.train().p = 0.5
    new = [*model.classifier.parameters(), *model.regressor.parameters()]
    # Adam's steps do not grow with the gradient, so new layers need larger ones.
    groups: list[dict[str, Any]] = [
        {"params": tuned, "factor": 1},
        {"params": new, "factor": 1 if settings.optimizer == "sgd" else 10},
    ]
    if settings.optimizer == "sgd":
        return torch.optim.SGD(groups, momentum=0.9, weight_decay=5e-4)
    return torch.optim.AdamW(groups, fused=True)
