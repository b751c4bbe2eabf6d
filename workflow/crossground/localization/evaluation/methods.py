"""How each named method turns a model into boxes."""

import pandas as pd

from crossground.errors import show_notice
from crossground.localization.examples import Examples
from crossground.localization.inference import predict, scored_sentences
from crossground.localization.models.base import load_localizer
from crossground.localization.solvers.exact import BudgetedSolver, solve_exactly
from crossground.localization.solvers.solving import load_solver
from crossground.localization.training.stages import new_localizer
from crossground.specs.catalogue import parse_settings
from crossground.specs.experiments import split_repeat
from crossground.store.arrays import read_arrays


def localize(
    method: str, kind: str, model_file: str, examples: Examples, solver: str
) -> pd.DataFrame:
    """Returns a method's box for each phrase. `zero_shot` and `cca` give each phrase its best
    region; the others solve a matching.

    `kind` names the localizer, whose untrained form `cca` is.
    """
    if method == "zero_shot":
        return predict(scored_sentences(None, examples, False), 0, None)
    if method == "cca":
        settings = parse_settings("localizer", {"kind": kind})
        model = new_localizer(settings, examples, read_arrays(model_file)[0], 0, "cpu")
        return predict(scored_sentences(model, examples, False), 0, None)
    model = load_localizer(model_file)
    relation_weight = (
        0 if split_repeat(method)[0] == "structured_no_relations" else model.relation_weight
    )
    named, budgeted = load_solver(solver), BudgetedSolver()
    scored = scored_sentences(model, examples, relation_weight > 0)
    boxes = predict(scored, relation_weight, budgeted if named is solve_exactly else named)
    if not budgeted.proven:
        show_notice(
            f"{method}: some sentences' matchings are not proven best; their search was cut."
        )
    return boxes
