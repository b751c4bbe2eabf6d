"""Cross-specificity for a gallery without labels."""

import numpy as np

from crossground.retrieval.rerankers.cross_specificity import SpecificityReranker
from crossground.specs.parts import RerankerPart


class PredictedLabels(SpecificityReranker):
    def classes(self) -> np.ndarray:
        gallery, posterior = self.gallery, self.gallery.evidence.posterior
        return posterior.classes[
            posterior.predict(gallery.vectors, gallery.searched).argmax(axis=1)
        ]


PART = RerankerPart(
    name="predicted_labels",
    code="PredictedLabels",
    label="Predicted labels",
    summary="Cross-specificity, with the gallery's classes guessed.",
    needs_classes=True,
    tuned_as="cross_specificity",
    place=10,
)
