import numpy as np
import torch

from crossground.localization.models.base import Localizer, Scored
from crossground.localization.solvers.problem import MatchingProblem
from crossground.specs.part_settings import TrainingSettings
from crossground.specs.parts import LocalizerPart
from crossground.specs.settings import Positive, setting


class BilinearSettings(TrainingSettings):
    scale: Positive = setting("Of the logits", 5.0)


class Bilinear(Localizer):
    def __init__(self, settings, phrases, regions):
        super().__init__(settings, phrases, regions)
        self.weights = torch.nn.Parameter(torch.zeros(phrases, regions))

    def logits(self, example, sentence):
        phrases, regions = (self.tensor(side.vectors).float() for side in (sentence, example))
        return self.settings.scale * phrases @ self.weights @ regions.T

    def score(self, example, relations=True):
        logits = [self.logits(example, sentence).numpy() for sentence in example.sentences]
        return [
            Scored(MatchingProblem(weights), np.broadcast_to(example.boxes, (*weights.shape, 4)))
            for weights in logits
        ]

    def losses(self, batch):
        for example in batch:
            for sentence in example.sentences:
                truth = self.tensor(example.truth_columns(sentence))
                yield torch.nn.functional.cross_entropy(self.logits(example, sentence), truth)


PART = LocalizerPart(
    name="bilinear",
    code="Bilinear",
    label="Bilinear",
    summary="One matrix between phrases and regions.",
    settings=BilinearSettings,
)
