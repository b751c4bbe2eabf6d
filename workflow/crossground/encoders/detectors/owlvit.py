"""OWL-ViT's prompts, calibration and scoring. Its networks are the `owlvit` encoders.

benchmarks/detection.py sets the constants: those of the scores on PASCAL VOC, so that boxes from a
half up have the best F1, and those of presence near what it fits on Flickr30K's validation split.
"""

import re

import numpy as np

from crossground.encoders.detectors.base import PluralRanges, VectorDetector, scores_from_logits
from crossground.specs.parts import DetectorPart

CUT, SLOPE = -2.0, 1.2
EVERYDAY_THINGS = """man soldier cow zebra chicken spider motorcycle carriage skyscraper statue
restaurant bedroom stage cupboard sink camera desert sunset grass salad bottle basket sweater
jewellery screenshot flag machine race"""


class OwlVit(VectorDetector):
    plural = PluralRanges(counted=3.0, uncounted=0.6, group=0.6)
    presence = (1.6, -0.5)
    usual_names = tuple(EVERYDAY_THINGS.split())

    def prompts(self, name: str) -> list[str]:
        """Returns three wordings, whose mean finds a name much better than the name alone."""
        name = " ".join(name.replace("_", " ").split())
        counted = name if re.match(r"(?i)(an?|the) ", name) else f"a {name}"
        return [name, counted, f"a photo of {counted}"]

    def scores(self, logits: np.ndarray) -> np.ndarray:
        """Scores each box by its logit, less as much as that lies below its name's best."""
        return scores_from_logits(SLOPE * (2 * logits - logits.max(axis=0) - CUT))


PART = DetectorPart(
    name="owlvit",
    code="OwlVit",
    label="OWL-ViT",
    summary="A box and a vector for each patch.",
    model_types=("owlvit",),
    encoders="owlvit",
    place=1,
)
