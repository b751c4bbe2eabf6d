import pytest

from crossground.encoders.chunks import MOST_CHARACTERS, MOST_CHUNKS, chunk


@pytest.mark.parametrize("unit", ["word ", "x", "a line\n", "A sentence. "])
def test_a_huge_text_costs_what_its_start_does(unit):
    def chunks_and_cost(length):
        tried = []
        text = (unit * length)[:length]
        return chunk(text, lambda piece: tried.append(len(piece)) or len(piece) <= 64), sum(tried)

    pieces, cost = chunks_and_cost(1_000_000)
    assert len(pieces) == MOST_CHUNKS and (pieces, cost) == chunks_and_cost(MOST_CHARACTERS)


def test_a_text_within_the_bounds_is_read_to_its_end():
    text = ("word " * MOST_CHARACTERS)[: MOST_CHARACTERS - 3] + "end"
    assert " ".join(chunk(text, lambda piece: len(piece) <= 300)) == text
