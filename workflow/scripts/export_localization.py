from pathlib import Path

from crossground.pipeline.jobs.encoding import exported_encoders
from crossground.pipeline.jobs.job import job
from crossground.serving.models.export import export_detector, export_localization

with job(globals()) as rule:
    files, target, encoders = rule.input, Path(rule.output[0]).parent, exported_encoders(rule)
    if "detector" in files.keys():  # noqa: SIM118, since `in` looks among the paths
        export_detector(target, encoders, files.detector, files.regions[0])
    else:
        export_localization(
            target,
            encoders,
            files.stages,
            files.phrase_finder,
            files.regions[0],
            files.phrase_vectors,
        )
