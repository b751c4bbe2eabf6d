from crossground.pipeline.jobs.job import inputs_as, job
from crossground.retrieval.evaluation.tuning import tune, tuning_notes
from crossground.retrieval.loading import SampleFiles, load_collection
from crossground.retrieval.matchers.base import check_saved, save_matcher
from crossground.specs.catalogue import find_part

with job(globals()) as rule:
    name, seed, params = rule.wildcards.matcher, int(rule.wildcards.seed), rule.params
    training = load_collection(inputs_as(SampleFiles, rule), "train", **params.task)
    part = find_part("matchers", name)
    grid = part.settings.model_validate(params.grid)
    tuned = tune(
        part.load(), training, grid, params.folds, seed, params.keep_recall, params.may_standardise
    )
    grids = [
        (reranker := find_part("rerankers", key), reranker.settings.model_validate(values))
        for key, values in params.reranker_grids.items()
    ]
    save_matcher(rule.output[0], name, tuned.matcher, **tuning_notes(tuned, grids, seed))
    check_saved(rule.output[0], name, tuned.matcher, training)
