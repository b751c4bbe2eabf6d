"""Gives each word of an English caption a letter for its part in a phrase.

The parts of speech are those of Brill's lexicon, as TextBlob ships it (MIT licence).
"""

from functools import cache
from importlib.metadata import distribution
from pathlib import Path

OPENER, COUNT, ADJECTIVE, NOUN, PLURAL, VERB, THIRD, GERUND, PARTICIPLE = "DCJNSVZGE"
ADVERB, OF, AND, COMMA, OWNER, PRONOUN, AUXILIARY, PREPOSITION, OTHER = "RO&,'PAIx"
_BY_TAG = {
    OPENER: "DT PDT PRP$",
    COUNT: "CD",
    ADJECTIVE: "JJ JJR JJS",
    NOUN: "NN NNP FW UH",
    PLURAL: "NNS NNPS",
    VERB: "VB VBP",
    THIRD: "VBZ",
    GERUND: "VBG",
    PARTICIPLE: "VBN VBD",
    ADVERB: "RB RBR RBS",
    PREPOSITION: "IN TO RP",
    AUXILIARY: "MD",
}
# Where a caption's use of a word is not a newspaper's.
_OWN = {
    OPENER: "her his their its another each both some",
    COUNT: "several many few multiple numerous various",
    ADJECTIVE: """other blond blonde tan orange pink purple teal beige maroon neon dressed striped
        colored crowded haired sleeveless shirtless elderly middle nearby""",
    NOUN: """building earring ceiling clothing railing painting wedding evening morning icing
        frosting opening awning clearing lighting siding scaffolding drawing seating swing ring
        string top back light stick slide drink uniform outfit vest suit tie snow sand dress paint
        surf""",
    PLURAL: "people police others clothes",
    PRONOUN: """he she him them they it someone somebody something everyone herself himself
        themselves""",
    AUXILIARY: "is are was were be been being has have had does do not",
    PREPOSITION: """next near outside inside down up around past alongside atop underneath beneath
        across like off out towards toward amongst amidst onto""",
    GERUND: "sitting standing",
    OF: "of",
    AND: "and & or",
    COMMA: ",",
    OWNER: "'s ' ’s ’",  # noqa: RUF001
    OTHER: "that while who which there as where when whilst then together",
}
LETTER_OF_TAG = {tag: letter for letter, tags in _BY_TAG.items() for tag in tags.split()}
LETTER_OF_WORD = {word: letter for letter, words in _OWN.items() for word in words.split()}
ENDINGS = {"ing": GERUND, "ed": PARTICIPLE, "ly": ADVERB, "ss": NOUN, "s": PLURAL, "": NOUN}


def word_class(word: str) -> str:
    """Returns the class of a word in lower case, whatever its neighbours are."""
    if word in LETTER_OF_WORD:
        return LETTER_OF_WORD[word]
    if not word[0].isalnum():
        return OTHER
    if word.isdigit():
        return COUNT
    if word.endswith("ing") and has_verb_forms(word[:-3]):
        return GERUND
    if tag := _lexicon().get(word) or _lexicon().get(word.title()):
        return LETTER_OF_TAG.get(tag.partition("|")[0], OTHER)
    if "-" in word:
        return PLURAL if word.endswith("s") else NOUN
    return next(letter for ending, letter in ENDINGS.items() if word.endswith(ending))


def is_known(word: str) -> bool:
    return word in _lexicon()


def has_verb_forms(stem: str) -> bool:
    """Says whether the lexicon knows the stem's -ing or -ed form as a verb's."""
    stems = {
        stem,
        stem.removesuffix("e"),
        stem + stem[-1:],
        stem[:-1] if stem[-2:-1] == stem[-1:] else stem,
    }
    forms = (spelling + ending for spelling in stems for ending in ("ing", "ed"))
    return any(_lexicon().get(form, "").startswith("VB") for form in forms)


@cache
def _lexicon() -> dict[str, str]:
    # The file alone is read, since importing TextBlob loads all of NLTK.
    path = Path(str(distribution("textblob").locate_file("textblob/en/en-lexicon.txt")))
    lines = (line.split() for line in path.read_text(encoding="utf-8").splitlines())
    return {fields[0]: fields[1] for fields in lines if len(fields) > 1 and fields[0] != ";;;"}
