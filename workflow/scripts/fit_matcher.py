from crossground.pipeline.job import job
from crossground.retrieval.evaluation.tuning import tune, tune_penalties
from crossground.retrieval.loading import load_collection
from crossground.retrieval.matchers.base import save_matcher
from crossground.specs.catalogue import load_part

with job(globals()) as rule:
    name, seed = rule.wildcards.matcher, int(rule.wildcards.seed)
    training = load_collection(rule.input, "train", rule.params.aligned)
    kind = load_part("retrieval.matchers", name)
    matcher, score, folds = tune(kind, training, rule.params.grid, rule.params.folds, seed)
    penalties = tune_penalties(folds, rule.params.specificity_c, seed)
    save_matcher(rule.output[0], name, matcher, cross_validated_map=score, specificity_c=penalties)
