from crossground.job import job
from crossground.retrieval.class_evidence import ClassEvidence
from crossground.retrieval.loading import load_collection

with job(globals()) as rule:
    training = load_collection(rule.input, "train", rule.params.aligned)
    ClassEvidence.fit(training, int(rule.wildcards.seed)).save(rule.output[0])
