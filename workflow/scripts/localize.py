from crossground.localization.evaluation.accuracy import PREDICTIONS
from crossground.localization.evaluation.methods import localize
from crossground.localization.examples import Examples
from crossground.pipeline.job import job
from crossground.store.files import write_table

with job(globals()) as rule:
    test = Examples(rule.input, "test", rule.params.grouping)
    boxes = localize(rule.wildcards.method, rule.input.model, test, rule.params.solver)
    write_table(rule.output[0], boxes.assign(**rule.wildcards), PREDICTIONS)
