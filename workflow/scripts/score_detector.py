import pandas as pd

from crossground.data.annotations.named_boxes import true_boxes
from crossground.localization.detection.summary import (
    DETECTION_METRICS,
    detection_metrics,
    with_picture_counts,
)
from crossground.pipeline.jobs.job import is_generated, job
from crossground.reporting.figures.detection import detections_figure
from crossground.reporting.figures.style import save_figure
from crossground.store.arrays import array_notes
from crossground.store.tables import read_table, write_table

with job(globals()) as rule:
    images = read_table(rule.input.images)
    test = images.query("split == 'test' and not copied")
    found = read_table(rule.input.detections)
    truth = true_boxes(read_table(rule.input.phrases))
    trained = array_notes(rule.input.model)["trained"]
    metrics = pd.DataFrame()
    if truth["image_id"].isin(test["image_id"]).any():
        metrics = detection_metrics(found, truth, list(test["image_id"]), trained)
    copied = len(images.query("split == 'test' and copied"))
    metrics = with_picture_counts(metrics, int(images["unchecked"].sum()), copied, trained)
    write_table(
        rule.output.metrics,
        metrics.assign(**rule.wildcards, generated_data=is_generated(rule)),
        DETECTION_METRICS,
    )
    figure = detections_figure(test, truth, found, ", ".join(rule.wildcards))
    save_figure(rule.output.figure, figure, is_generated(rule))
