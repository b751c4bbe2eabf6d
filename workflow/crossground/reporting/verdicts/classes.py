"""Words what the jobs on classes scored."""

from collections import Counter
from collections.abc import Iterator

import pandas as pd

from crossground.errors import counted, printable
from crossground.reporting.names import CLASS_JOBS, METRICS, NO_CLASS, class_model_name
from crossground.reporting.tables.text_table import percent
from crossground.reporting.verdicts.wording import judged
from crossground.retrieval.evaluation.class_choice import ZERO_SHOT
from crossground.retrieval.evaluation.class_summary import confusions

NAMED_CONFUSIONS = 3


def class_lines(metrics: pd.DataFrame, queries: pd.DataFrame) -> Iterator[str]:
    """A line for each job of one run, and one for the classes that are confused most."""
    rows = metrics.set_index("job")
    yield from _basis(queries[queries["job"] == "classify"])
    for job, title in CLASS_JOBS.items():
        if job in rows.index:
            yield f"{title}: {_score(rows.loc[job])}"
        if job == "classify" and len(worst := confusions(queries).head(NAMED_CONFUSIONS)):
            pairs = (
                f"{row.label} taken for {row.predicted} ({row.count} of {row.total})"
                for row in worst.fillna({"predicted": NO_CLASS}).itertuples()
            )
            yield printable(f"Most confused, in the tests of all splits: {'; '.join(pairs)}.")


def _basis(tested: pd.DataFrame) -> Iterator[str]:
    """Says what the scores rest on, where that is more than the one split of the heading."""
    if (splits := tested["seed"].nunique()) > 1:
        yield (
            f"The scores on classes are means over {splits} such splits. Together these make "
            f"{len(tested):,} tests of {counted(tested['id'].nunique(), 'different picture')}, "
            f"and the label is right in {(tested['value'] == 1).sum():,}."
        )


def _score(row: pd.Series) -> str:
    line, models = f"test {METRICS[row['metric']]} is {percent(row['value'])}", list(row["models"])
    if set(models) == {ZERO_SHOT}:
        return f"{line}. Training did not help on validation, so the zero-shot model stays."
    if pd.notna(row["baseline_value"]):
        # Any image encoder compares photos, even one that has no zero-shot model for texts.
        baseline = "pretrained encoder" if row.name == "by_photo" else "zero-shot model"
        line += (
            f", against the {baseline}'s {percent(row['baseline_value'])}. "
            f"The difference is {judged(row)}"
        )
    chosen = class_model_name(models[0])
    if len(counts := Counter(models)) > 1:
        chosen = "; ".join(
            f"{class_model_name(name)} on {counted(count, 'split')}"
            for name, count in counts.most_common()
        )
    line += f". Validation chose {chosen}."
    if len(counts) > 1 or percent(row["exported_value"]) != percent(row["value"]):
        line += (
            " The exported model is that of the first split, which scores "
            f"{percent(row['exported_value'])}."
        )
    return line
