"""The relations between a sentence's phrases, as a table."""

from pathlib import Path
from typing import NamedTuple

import pandas as pd
import pyarrow as pa

from crossground.data.tables import span_pairs
from crossground.encoders.protocols import Spans
from crossground.localization.language.connectives import CONNECTIVES, find_connectives
from crossground.localization.language.corenlp import corenlp_possessives
from crossground.localization.language.possessives import resolve_possessives
from crossground.runtime.progress import progress

POSSESSIVE = "possessive"
KINDS = (POSSESSIVE, *CONNECTIVES)
RELATIONS = pa.schema(
    {"image_id": pa.string()}
    | dict.fromkeys(("sentence", "first", "second"), pa.int32())
    | {"kind": pa.string()}
)


class Relation(NamedTuple):
    """Joins two phrases of a sentence, of which `first` is the owner or subject."""

    first: int
    second: int
    kind: str


def find_relations(text: str, spans: Spans, corenlp: Path | None = None) -> list[Relation]:
    owned = (
        corenlp_possessives(corenlp, text, spans) if corenlp else resolve_possessives(text, spans)
    )
    others = [found for found in find_connectives(text, spans) if found[:2] not in owned]
    return [Relation(*pair, POSSESSIVE) for pair in owned] + [Relation(*found) for found in others]


def relation_table(sentences: pd.DataFrame, corenlp: str | None = None) -> pd.DataFrame:
    """Finds the relations of all sentences.

    `corenlp` is a folder with `<image id>_<sentence>.txt.json` for each sentence.
    """
    rows = []
    for row in progress(sentences.itertuples(), "Relations", len(sentences)):
        parsed = Path(corenlp, f"{row.image_id}_{row.sentence}.txt.json") if corenlp else None
        found = find_relations(row.text, span_pairs(row.spans), parsed)
        rows += [(row.image_id, row.sentence, *relation) for relation in found]
    return pd.DataFrame(rows, columns=RELATIONS.names)
