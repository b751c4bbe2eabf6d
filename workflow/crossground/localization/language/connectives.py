"""Relations beyond possessives, from the words between two phrases."""

from crossground.data.words import words
from crossground.encoders.protocols import Spans
from crossground.localization.language.possessives import owner_kind

# The first kind with one of its words between two phrases is their relation.
CONNECTIVES = {
    "wearing": "wearing wears wear dressed",
    "holding": "holding holds hold carrying carries carry playing plays using",
    "riding": "riding rides ride",
    "with": "with has",
    "front": "front",
    "behind": "behind",
    "under": "under beneath below underneath",
    "over": "over above",
    "near": "near next beside by along alongside around at",
    "on": "on onto atop top",
    "in": "in inside into through",
    "of": "of",
}
KIND_OF = {word: kind for kind, listed in CONNECTIVES.items() for word in listed.split()}
ATTACH_TO_SOMEONE = ("wearing", "holding", "riding", "with")
LISTING = {"and", "or"}
LONGEST_GAP = 6


def find_connectives(text: str, spans: Spans) -> list[tuple[int, int, str]]:
    """Finds relations as (subject, object, kind), with at most one into each phrase.

    In "a man in a hat and a coat holds a cup", both the coat and the cup go to the man.
    """
    relations: dict[int, tuple[int, int, str]] = {}
    living = [owner_kind(text[start:end]) is not None for start, end in spans]
    for second in range(1, len(spans)):
        between = words(text[spans[second - 1][1] : spans[second][0]])
        kinds = {KIND_OF[word] for word in between[-LONGEST_GAP:] if word in KIND_OF}
        before = relations.get(second - 1)
        if before and set(between) <= LISTING and not living[second]:
            relations[second] = before[0], second, before[2]
        elif kinds:
            kind = next(kind for kind in CONNECTIVES if kind in kinds)
            first = second - 1
            # After a verb, or "wearing" and its like, the subject is the last living thing.
            if kind in ATTACH_TO_SOMEONE or len(between) > 1:
                first = next((n for n in reversed(range(second)) if living[n]), 0)
            relations[second] = first, second, kind
    return list(relations.values())
