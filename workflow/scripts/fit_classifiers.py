from crossground.pipeline.jobs.job import inputs_as, job
from crossground.retrieval.classifiers.evidence import ClassEvidence
from crossground.retrieval.loading import SampleFiles, load_collection

with job(globals()) as rule:
    training = load_collection(inputs_as(SampleFiles, rule), "train", rule.params.aligned)
    evidence = ClassEvidence.fit(training, int(rule.wildcards.seed), rule.params.may_standardise)
    evidence.save(rule.output[0])
    evidence.check_saved(rule.output[0], training)
