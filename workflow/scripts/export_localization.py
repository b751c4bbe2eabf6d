from crossground.pipeline.job import job
from crossground.serving.export import export_localization

with job(globals()) as rule:
    export_localization(rule.output[0], dict(rule.input.items()), rule.params.encoders)
