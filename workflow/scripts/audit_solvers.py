from crossground.localization.evaluation.diagnostics import DIAGNOSTICS, frame_of
from crossground.localization.evaluation.solver_audit import audit_solvers
from crossground.localization.examples import Examples, SceneFiles
from crossground.localization.inference import scored_sentences
from crossground.localization.models.base import load_localizer
from crossground.pipeline.jobs.job import inputs_as, job
from crossground.store.tables import write_table

with job(globals()) as rule:
    model, test = (
        load_localizer(rule.input.model),
        Examples(inputs_as(SceneFiles, rule), "test", rule.params.grouping),
    )
    problems = [
        scored.problem.scaled(model.relation_weight)
        for *_, scored in scored_sentences(model, test, True)
    ]
    rows = frame_of(audit_solvers(problems)).assign(method="structured", split="test")
    write_table(rule.output[0], rows, DIAGNOSTICS)
