from crossground.data.named_boxes import true_boxes
from crossground.localization.detection.summary import DETECTION_METRICS, detection_metrics
from crossground.pipeline.job import is_generated, job
from crossground.reporting.detection_figures import detections_figure
from crossground.reporting.style import save_figure
from crossground.store.arrays import array_notes
from crossground.store.tables import read_table, write_table

with job(globals()) as rule:
    images = read_table(rule.input.images).query("split == 'test'")
    found = read_table(rule.input.detections)
    truth = true_boxes(read_table(rule.input.phrases))
    trained = array_notes(rule.input.model)["trained"]
    metrics = detection_metrics(found, truth, list(images["image_id"]), trained)
    write_table(
        rule.output.metrics,
        metrics.assign(**rule.wildcards, generated_data=is_generated(rule)),
        DETECTION_METRICS,
    )
    figure = detections_figure(images, truth, found, ", ".join(rule.wildcards))
    save_figure(rule.output.figure, figure, is_generated(rule))
