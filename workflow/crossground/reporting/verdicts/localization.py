"""Writes the verdict on a phrase localization run."""

from collections.abc import Mapping, Sequence

import pandas as pd

from crossground.reporting.names import UNSEEN_NOTE, UNTUNED_NOTE, is_untuned, method_name
from crossground.reporting.tables.text_table import percent
from crossground.reporting.verdicts.wording import NO_HELP, export_lines, joined, judged
from crossground.specs.experiments import STAGES

PROTOCOLS, UNTRAINED = {"merged": "merged boxes", "any_box": "any box"}, ("cca", "zero_shot")


def localization_verdict(
    metrics: pd.DataFrame,
    gains: pd.DataFrame,
    diagnostics: pd.DataFrame,
    models: Mapping[str, str],
    splits: Mapping[str, Sequence[str]] | None = None,
) -> str:
    """Says, for each experiment, what validation chose and how that did on the test split.

    `models` has the folder that was exported for each "dataset/features", and `splits` has the
    lines that describe each data set's splits.
    """
    blocks = []
    for best in diagnostics.query("metric == 'exported'").itertuples():
        cell = {name: getattr(best, name) for name in ("dataset", "features", "method")}
        chosen = pd.DataFrame([cell | {"subset": "all"}])
        scores, gained = (table.merge(chosen) for table in (metrics, gains))
        scores = scores.set_index("protocol")
        gained = gained[gained["baseline"].isin(UNTRAINED)]
        seeds = scores["seeds"].iloc[0]
        name = f"{method_name(best.method)}, after epoch {best.step:.0f}"
        task = f"a box for each of {scores['n']['merged']:,} test phrases"
        lines = [
            f"{best.dataset}, {best.features} features: {task}",
            f"Best on validation: {name}." if best.step or best.method != STAGES[0] else NO_HELP,
        ]
        for protocol, words in PROTOCOLS.items():
            gain = gained.set_index("protocol").loc[protocol]
            value = scores["value"][protocol]
            plain = f"{percent(value - gain['gain'])} for {method_name(gain['baseline'])}"
            lines.append(
                f"Test accuracy on {words} {percent(value)}, against {plain}: {judged(gain)}."
            )
        if seeds > 1:
            lines.append(f"That is the mean of {seeds} training seeds.")
        if is_untuned(scores):
            lines.append(UNTUNED_NOTE)
        if scores["uses_unseen_boxes"].any():
            lines.append(UNSEEN_NOTE)
        lines += (splits or {}).get(str(best.dataset), [])
        lines += export_lines(models, best, 'ground photo.jpg "a caption"')
        blocks.append("\n  ".join(lines))
    return joined(blocks, metrics)
