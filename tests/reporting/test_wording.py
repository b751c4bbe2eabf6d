"""Verdicts and tables name each method and baseline for what it is."""

import pandas as pd
import pytest

from crossground.reporting.names import glossary, reranker_name
from crossground.reporting.verdicts.localization import localization_verdict


@pytest.mark.parametrize(("baseline", "name"), [("cca", "CCA"), ("zero_shot", "zero-shot")])
def test_a_localizer_that_training_did_not_help_is_named_after_its_baseline(baseline, name):
    run = {"dataset": "d", "features": "f", "method": "bipartite"}
    rows = pd.DataFrame(run | {"subset": "all", "protocol": p} for p in ("merged", "any_box"))
    metrics = rows.assign(value=0.5, n=10, seeds=1, uses_unseen_boxes=False, generated_data=False)
    gains = rows.assign(baseline=baseline, gain=0.1, low=-0.1, high=0.3)
    exported = pd.DataFrame([run | {"metric": "exported", "step": 0}])
    verdict = localization_verdict(metrics, gains, exported, {})
    assert f"so the {name} model stays." in verdict
    assert f"merged boxes is 50.0, against the {name} model's 40.0." in verdict


def test_a_reranker_outside_the_default_runs_is_still_named_and_explained():
    ((name, meaning),) = glossary([], ["class_evidence"])
    assert name == reranker_name("class_evidence", True) == "Class evidence*"
    assert meaning
