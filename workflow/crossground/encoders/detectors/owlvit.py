"""OWL-ViT's prompts, calibration and scoring. Its networks are the `owlvit` encoders.

benchmarks/detection.py sets the constants: those of the scores on PASCAL VOC, so that boxes from a
half up have the best F1, and those of presence near what it fits on Flickr30K's validation split.
"""

import re

import numpy as np

from crossground.data.boxes import area, distinct, holds
from crossground.encoders.detectors.base import (
    PluralRanges,
    SecondOpinionOn,
    VectorDetector,
    scores_from_logits,
)
from crossground.encoders.second_opinion import EVERYDAY_THINGS
from crossground.specs.parts import DetectorPart

# A box's log-odds are its `evidence` times these weights, plus the bias.
WEIGHTS = {"logit": 2.1, "below_best": -1.1, "size": 0.26, "outbid": -3.6, "group": -1.5}
BIAS = 5.0
CANDIDATES = 150  # of each name in a picture
SMALLEST, MOST_OUTBID, AS_GOOD = -5.0, 1.0, 0.3


class OwlVit(VectorDetector):
    plural = PluralRanges(counted=3.0, uncounted=0.6, group=0.6)
    presence = (1.6, -0.5)
    second_opinion = SecondOpinionOn(
        "google/owlvit-base-patch32", "google/siglip2-base-patch16-224", 0.665, 5.37, 99.0
    )
    usual_names = EVERYDAY_THINGS

    def prompts(self, name: str) -> list[str]:
        """Returns three wordings, whose mean finds a name much better than the name alone."""
        name = " ".join(name.replace("_", " ").split())
        counted = name if re.match(r"(?i)(an?|the) ", name) else f"a {name}"
        return [name, counted, f"a photo of {counted}"]

    def box_scores(
        self, boxes: np.ndarray, logits: np.ndarray, size: tuple[int, int]
    ) -> np.ndarray:
        """Scores each name's distinct boxes by their evidence. The others score 0."""
        scores = np.zeros(logits.shape)
        for name in range(logits.shape[1]):
            places, evidence = self.evidence(boxes, logits, name, size)
            odds = np.column_stack([evidence[key] for key in WEIGHTS]) @ list(WEIGHTS.values())
            scores[places, name] = scores_from_logits(odds + BIAS)
        return scores

    def evidence(
        self, boxes: np.ndarray, logits: np.ndarray, name: int, size: tuple[int, int]
    ) -> tuple[np.ndarray, dict[str, np.ndarray]]:
        """Returns the places of one name's distinct boxes, and what speaks for and against each.

        Another name outbids it only up to a limit, since both may be right, as "dog" and "pet".
        """
        best = np.argsort(-logits[:, name], kind="stable")[:CANDIDATES]
        places = best[distinct(boxes[best], logits[best, name], self.overlap, CANDIDATES)]
        kept, logit = boxes[places], logits[places, name]
        members = holds(kept) & (logit > logit[:, None] - AS_GOOD)
        return places, {
            "logit": logit,
            "below_best": logit[0] - logit,
            "size": np.log(area(kept) / (size[0] * size[1])).clip(SMALLEST),
            "outbid": (logits[places].max(axis=1) - logit).clip(0, MOST_OUTBID),
            "group": members.sum(axis=1) >= 2,
        }


PART = DetectorPart(
    name="owlvit",
    code="OwlVit",
    label="OWL-ViT",
    summary="An open-vocabulary detector that gives a box and an embedding for each patch.",
    model_types=("owlvit",),
    encoders="owlvit",
    place=1,
)
