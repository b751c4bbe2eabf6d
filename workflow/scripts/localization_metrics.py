from crossground.localization.detection.summary import DETECTION_METRICS, DETECTIONS
from crossground.localization.evaluation import accuracy
from crossground.localization.evaluation.diagnostics import DIAGNOSTICS
from crossground.pipeline.job import is_generated, job
from crossground.store.tables import read_tables, write_table

with job(globals()) as rule:
    hits = read_tables(rule.input.hits, accuracy.HITS)
    flags = {
        "uses_annotated_chains": rule.params.grouping == "annotated_chains",
        "generated_data": is_generated(rule),
    }
    for name, table, schema in (
        ("metrics", accuracy.localization_metrics(hits), accuracy.METRICS),
        ("gains", accuracy.localization_gains(hits), accuracy.GAINS),
    ):
        unseen = [
            [row.dataset, row.features] in rule.params.unseen_boxes for row in table.itertuples()
        ]
        write_table(rule.output[name], table.assign(**flags, uses_unseen_boxes=unseen), schema)
    write_table(rule.output.hits, hits, accuracy.HITS)
    for name, schema in (
        ("predictions", accuracy.PREDICTIONS),
        ("diagnostics", DIAGNOSTICS),
        ("detection", DETECTION_METRICS),
        ("detections", DETECTIONS),
    ):
        write_table(rule.output[name], read_tables(rule.input[name]), schema)
