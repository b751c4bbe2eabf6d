from crossground.pipeline.encoding import exported_encoders
from crossground.pipeline.job import job
from crossground.serving.export import export_localization

with job(globals()) as rule:
    files = rule.input
    export_localization(
        rule.output[0],
        exported_encoders(rule),
        files.localizer,
        files.phrase_finder,
        files.regions[0],
        files.phrase_vectors,
    )
