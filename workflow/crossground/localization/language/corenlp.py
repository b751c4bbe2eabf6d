"""Imports possessive relations from Stanford CoreNLP's JSON output."""

import json
from pathlib import Path
from typing import Any

from crossground.data.decoding.text_files import read_text
from crossground.encoders.protocols import Spans
from crossground.errors import InputError
from crossground.localization.language.possessives import PRONOUNS


def corenlp_possessives(path: Path, text: str, spans: Spans) -> list[tuple[int, int]]:
    """Reads (owner, possessed) positions from CoreNLP's `coref` run on the one caption `text`.

    A pronoun that is only part of a phrase links it to the first other phrase in its chain.
    """
    content = read_text(path)
    try:
        document = json.loads(content)
        chains = [
            sorted(_token(document, mention, text) for mention in chain)
            for chain in document["corefs"].values()
        ]
    except (KeyError, IndexError, TypeError, ValueError, AttributeError) as error:
        raise InputError(f"{path}: not CoreNLP's coref output for '{text}' ({error})") from None
    links = set()
    for chain in chains:
        owners, possessed = list[int](), list[int]()
        for start, end in chain:
            for number, (low, high) in enumerate(spans):
                if low <= start and end <= high:
                    partial = text[start:end].lower() in PRONOUNS and end - start < high - low
                    (possessed if partial else owners).append(number)
        links |= {(owner, thing) for owner in owners[:1] for thing in possessed if thing != owner}
    return sorted(links)


def _token(document: dict[str, Any], mention: dict[str, Any], text: str) -> tuple[int, int]:
    """Returns the characters of a mention's head word.

    CoreNLP counts sentences and tokens from 1.
    """
    token = document["sentences"][mention["sentNum"] - 1]["tokens"][mention["headIndex"] - 1]
    start, end = token["characterOffsetBegin"], token["characterOffsetEnd"]
    if text[start:end] != token["originalText"]:
        raise ValueError(f"'{token['originalText']}' is not at character {start}")
    return start, end
