from crossground.pipeline.job import job
from crossground.serving.export import export_retrieval

with job(globals()) as rule:
    export_retrieval(rule.output[0], dict(rule.input.items()), rule.params.encoders)
