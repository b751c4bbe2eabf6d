from crossground.pipeline.encoding import exported_encoders
from crossground.pipeline.job import inputs_as, job
from crossground.retrieval.loading import SampleFiles
from crossground.serving.export import export_retrieval

with job(globals()) as rule:
    files = inputs_as(SampleFiles, rule)
    export_retrieval(rule.output[0], files, exported_encoders(rule), rule.input.matchers)
