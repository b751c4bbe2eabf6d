from crossground.localization.models.base import weights_of
from crossground.localization.training.layout import fit_layout
from crossground.pipeline.jobs.job import job
from crossground.store.arrays import write_arrays
from crossground.store.tables import read_table

with job(globals()) as rule:
    write_arrays(
        rule.output[0], weights_of(fit_layout(read_table(rule.input[0]), rule.params.seed))
    )
