from crossground.pipeline.job import inputs_as, job
from crossground.retrieval.evaluation.tuning import tune, tune_reranker
from crossground.retrieval.loading import SampleFiles, load_collection
from crossground.retrieval.matchers.base import save_matcher
from crossground.specs.catalogue import find_part

with job(globals()) as rule:
    name, seed = rule.wildcards.matcher, int(rule.wildcards.seed)
    training = load_collection(inputs_as(SampleFiles, rule), "train", rule.params.aligned)
    part = find_part("matchers", name)
    grid = part.settings.model_validate(rule.params.grid)
    matcher, score, folds = tune(part.load(), training, grid, rule.params.folds, seed)
    tuned = {}
    for key, values in rule.params.reranker_grids.items():
        reranker = find_part("rerankers", key)
        tuned[key] = tune_reranker(reranker, reranker.settings.model_validate(values), folds, seed)
    save_matcher(rule.output[0], name, matcher, cross_validated_map=score, rerankers=tuned)
