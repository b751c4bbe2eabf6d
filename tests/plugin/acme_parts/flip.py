from crossground.retrieval.rerankers.base import Reranker
from crossground.specs.part_settings import Grid
from crossground.specs.parts import RerankerPart
from crossground.specs.settings import Values, setting


class FlipGrid(Grid):
    sign: Values[int] = setting("What the similarity is multiplied by", (-1, 1))


class Flip(Reranker):
    def __init__(self, gallery, sign=-1):
        self.sign = sign

    def scores(self, queries, similarity):
        return self.sign * similarity


PART = RerankerPart(
    name="flip",
    code="Flip",
    label="Flipped",
    summary="May turn the order round.",
    settings=FlipGrid,
)
