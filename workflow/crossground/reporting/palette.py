"""Lists Okabe and Ito's colours, which readers with common colour blindness can tell apart."""

COLOURS = ("#0072B2", "#E69F00", "#009E73", "#CC79A7", "#56B4E9", "#D55E00", "#F0E442", "#000000")


def colour(number: int) -> str:
    return COLOURS[number % len(COLOURS)]
