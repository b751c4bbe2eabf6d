import torch

from crossground.encoders.regions.fast_rcnn import FastRcnnRegions
from crossground.localization.models.base import weights_of
from crossground.localization.training import fast_rcnn_tuning as tuning
from crossground.localization.training.checkpoints import Checkpoint
from crossground.pipeline.jobs.job import device_of, job
from crossground.runtime.precision import choose_precision
from crossground.specs.catalogue import parse_settings
from crossground.store.arrays import write_arrays
from crossground.store.tables import read_table

with job(globals()) as rule:
    settings = parse_settings(
        "regions", {**rule.params.settings, "model": rule.input.model, "checkpoint": None}
    )
    photos, names = tuning.photos_of(read_table(rule.input.photos))
    torch.manual_seed(settings.schedule.seed)
    model = tuning.FastRcnn(FastRcnnRegions(settings, device_of(rule), "float32"), len(names))
    checkpoint = Checkpoint(
        rule.output[0], tuning.CHECKPOINT_STEPS, dict(rule.params), [rule.input.photos]
    )
    precision = choose_precision(rule.config["precision"], "cpu", "convolutional", False)
    losses = tuning.tune(model, photos, settings.schedule, precision == "bfloat16", checkpoint)
    print(f"The loss went from {losses[0]:.3f} to {losses[-1]:.3f}")
    weights = {name.removeprefix("network."): array for name, array in weights_of(model).items()}
    write_arrays(rule.output[0], weights, classes=names)
    checkpoint.discard()
