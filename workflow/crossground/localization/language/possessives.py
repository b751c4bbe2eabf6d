"""Finds whose "his", "her", "their" or "its" begins a phrase, from the words alone."""

from collections.abc import Sequence

from crossground.data.words import words
from crossground.encoders.protocols import Spans

MALE = frozenset(
    """man boy guy male gentleman father dad son brother husband groom grandfather grandpa uncle
    boyfriend king prince cowboy businessman fisherman policeman fireman workman waiter monk
    priest lad dude actor chairman salesman""".split()
)
FEMALE = frozenset(
    """woman girl lady female mother mom daughter sister wife bride grandmother grandma aunt
    girlfriend queen princess cowgirl businesswoman policewoman waitress nun actress ballerina
    gal""".split()
)
PERSON = frozenset(
    """person child kid baby toddler infant teenager teen youth adult individual someone somebody
    friend student teacher instructor worker player athlete runner rider biker cyclist bicyclist
    motorcyclist skier snowboarder skateboarder skater surfer swimmer climber hiker dancer singer
    musician guitarist drummer performer artist painter chef cook vendor customer doctor nurse
    officer soldier firefighter driver farmer photographer tourist spectator pedestrian gymnast
    jockey golfer wrestler boxer pitcher batter catcher goalie referee coach clown owner parent
    youngster fan cheerleader racer scientist mechanic passenger shopper""".split()
)
ANIMAL = frozenset(
    """dog puppy cat kitten horse pony cow bull calf sheep goat pig bird duck goose swan gull
    seagull pigeon parrot eagle owl chicken monkey elephant camel deer bear lion tiger rabbit
    squirrel fish dolphin animal terrier retriever poodle collie shepherd bulldog beagle hound
    greyhound lab labrador dachshund pug""".split()
)
GROUP = frozenset("people group couple family team crowd band pair class audience crew".split())
IRREGULAR = {"children": "child", "ladies": "lady", "babies": "baby", "puppies": "puppy"}
PRONOUNS = ("his", "her", "their", "its")

# For each pronoun, the kinds of owner that agree with it, as tiers from likeliest to least.
AGREEMENT = {
    "his": ({"male", "animal"}, {"person"}, {"unknown"}),
    "her": ({"female"}, {"person", "animal"}, {"unknown"}),
    "their": ({"plural"}, {"person"}, {"unknown", "male", "female", "animal"}),
    "its": ({"animal"}, {"unknown"}),
}


def owner_kind(phrase: str) -> str | None:
    """Returns male, female, person, animal or plural, or None if the phrase names nothing alive."""
    phrase_words = words(phrase)
    if not phrase_words:
        return None
    head = phrase_words[-1]
    singular = IRREGULAR.get(head) or (head[:-3] + "man" if head.endswith("men") else head[:-1])
    plural = head in IRREGULAR or head.endswith(("men", "s"))
    if head in GROUP or (plural and singular in MALE | FEMALE | PERSON | ANIMAL | GROUP):
        return "plural"
    if head in ANIMAL:
        return "animal"
    if head in MALE | FEMALE | PERSON:
        # The last gendered word decides: "a female tennis player".
        genders = ["male" if w in MALE else "female" for w in phrase_words if w in MALE | FEMALE]
        return genders[-1] if genders else "person"
    return None


def resolve_possessives(text: str, spans: Spans) -> list[tuple[int, int]]:
    """Finds (owner, possessed) positions. The owner is the nearest earlier phrase that agrees in
    gender and number.

    The first phrase is taken for the subject, so it may be an owner whatever its noun.
    """
    phrases = [text[start:end] for start, end in spans]
    kinds = [owner_kind(phrase) for phrase in phrases]
    pronouns = [next((w for w in words(phrase)[:1] if w in PRONOUNS), None) for phrase in phrases]
    if kinds and kinds[0] is None:
        kinds[0] = "unknown"
    links = []
    for possessed, pronoun in enumerate(pronouns):
        # "A man and his son raise his hat": a phrase is not owned through the same pronoun twice.
        earlier = [n for n in reversed(range(possessed)) if pronouns[n] != pronoun]
        if pronoun and (owner := _agreeing(pronoun, earlier, kinds)) is not None:
            links.append((owner, possessed))
    return links


def _agreeing(pronoun: str, earlier: Sequence[int], kinds: Sequence[str | None]) -> int | None:
    return next((n for tier in AGREEMENT[pronoun] for n in earlier if kinds[n] in tier), None)
