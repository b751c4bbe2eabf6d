from crossground.job import job
from crossground.trained.export import export_retrieval

with job(globals()) as rule:
    export_retrieval(rule.output[0], dict(rule.input.items()), rule.params.encoders)
