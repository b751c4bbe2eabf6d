from crossground.pipeline.job import job
from crossground.retrieval.loading import load_collection
from crossground.retrieval.rerankers.class_evidence import ClassEvidence

with job(globals()) as rule:
    training = load_collection(rule.input, "train", rule.params.aligned)
    ClassEvidence.fit(training, int(rule.wildcards.seed)).save(rule.output[0])
