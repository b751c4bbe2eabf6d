"""The verdict on a phrase localization run."""

from collections.abc import Mapping

import pandas as pd

from crossground.reporting.names import UNSEEN_NOTE, method_name
from crossground.reporting.tables import percent
from crossground.reporting.verdicts.wording import NO_HELP, export_lines, joined, judged
from crossground.specs.experiments import STAGES

PROTOCOLS, UNTRAINED = {"merged": "merged boxes", "any_box": "any box"}, ("cca", "zero_shot")


def localization_verdict(
    metrics: pd.DataFrame, gains: pd.DataFrame, diagnostics: pd.DataFrame, models: Mapping[str, str]
) -> str:
    """`models` has the folder that was exported for each "dataset/features"."""
    blocks = []
    for best in diagnostics.query("metric == 'exported'").itertuples():
        cell = {name: getattr(best, name) for name in ("dataset", "features", "method")}
        chosen = pd.DataFrame([cell | {"subset": "all"}])
        own, gained = (table.merge(chosen) for table in (metrics, gains))
        own = own.set_index("protocol")
        gained = gained[gained["baseline"].isin(UNTRAINED)]
        seeds = own["seeds"].iloc[0]
        name = f"{method_name(best.method)}, after epoch {best.step:.0f}"
        task = f"a box for each of {own['n']['merged']:,} test phrases"
        lines = [
            f"{best.dataset}, {best.features} features: {task}",
            f"Best on validation: {name}." if best.step or best.method != STAGES[0] else NO_HELP,
        ]
        for protocol, words in PROTOCOLS.items():
            gain = gained.set_index("protocol").loc[protocol]
            value = own["value"][protocol]
            plain = f"{percent(value - gain['gain'])} for {method_name(gain['baseline'])}"
            lines.append(
                f"Test accuracy on {words} {percent(value)}, against {plain}: {judged(gain)}."
            )
        lines += [f"That is the mean of {seeds} training seeds."] * int(seeds > 1)
        lines += [UNSEEN_NOTE] * bool(own["uses_unseen_boxes"].any())
        lines += export_lines(models, best, 'ground photo.jpg "a caption"')
        blocks.append("\n  ".join(lines))
    return joined(blocks, metrics)
