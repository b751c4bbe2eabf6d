from crossground.localization.examples import Examples, SceneFiles
from crossground.localization.training.initial_cca import fit_initial_cca
from crossground.pipeline.jobs.job import device_of, inputs_as, job
from crossground.store.arrays import write_arrays

with job(globals()) as rule:
    training = Examples(inputs_as(SceneFiles, rule), "train", rule.params.grouping)
    weights = fit_initial_cca(training, **rule.params.settings, device=device_of(rule))
    write_arrays(rule.output[0], weights)
