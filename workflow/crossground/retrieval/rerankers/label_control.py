"""The control for re-rankers that read the gallery's labels."""

import numpy as np

from crossground.retrieval.rerankers.base import Reranker
from crossground.specs.parts import RerankerPart


class LabelControl(Reranker):
    """Scores an item by the query's probability for its class, so items of a class tie."""

    def scores(self, queries: np.ndarray, similarity: np.ndarray) -> np.ndarray:
        gallery, posterior = self.gallery, self.gallery.evidence.posterior
        columns = np.searchsorted(posterior.classes, gallery.labels)
        return posterior.predict(queries, gallery.asked)[:, columns]


PART = RerankerPart(
    name="label_control",
    code="LabelControl",
    label="Label control",
    summary="Classifies the query and returns the items of that class. It shows how much the "
    "gallery's labels alone can give.",
    needs_classes=True,
    reads_gallery_labels=True,
    default_for=("comparison",),
    place=30,
)
