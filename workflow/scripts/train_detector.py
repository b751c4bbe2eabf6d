import pandas as pd
import torch

from crossground.data.annotations.named_boxes import true_boxes
from crossground.encoders.detectors.base import vector_detector
from crossground.localization.detection.head import DetectionHead
from crossground.localization.detection.summary import CHOSEN, DETECTIONS, ZERO_SHOT
from crossground.localization.detection.training import SplitRegions, choose_head, detect_all
from crossground.pipeline.jobs.encoding import recipe_for
from crossground.pipeline.jobs.job import job
from crossground.specs.config import Detector
from crossground.store.shards import Shards
from crossground.store.tables import read_table, write_table

with job(globals()) as rule, recipe_for(rule, "phrases", rule.input.encoder) as recipe:
    images = read_table(rule.input.images).query("not copied")
    regions = Shards(rule.input.regions)
    training, validation, test = (
        SplitRegions(images, regions, split) for split in ("train", "val", "test")
    )
    truth = true_boxes(read_table(rule.input.phrases))
    truth = truth[truth["image_id"].isin(training.ids + validation.ids)]
    names = sorted(set(truth["name"]))
    width = training[training.ids[0]][1].shape[1]
    torch.manual_seed(rule.params.seed)
    detector = vector_detector(recipe)
    zero_shot = DetectionHead(names, detector.queries(names, width), detector)
    settings = Detector(**rule.params.detector)
    trainings = [training]
    if images["unchecked"].any():  # a model's own boxes may help, or drown the corrected ones
        trainings.insert(0, SplitRegions(images[~images["unchecked"]], regions, "train"))
    chosen, curve = choose_head(zero_shot, trainings, validation, truth, settings, rule.params.seed)
    print(f"AP50 on validation: {curve}")
    chosen.save(rule.output.model, curve=curve, precision=recipe.precision)
    served = DetectionHead.load(rule.output.model, detector)
    found = [
        detect_all(head, test).assign(method=name)
        for name, head in ((ZERO_SHOT, zero_shot), (CHOSEN, served))
    ]
    write_table(rule.output.detections, pd.concat(found).assign(**rule.wildcards), DETECTIONS)
