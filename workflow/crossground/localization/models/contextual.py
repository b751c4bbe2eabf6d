"""The settings and the record of the trained head over a frozen detector."""

from crossground.specs.part_settings import TrainingSettings
from crossground.specs.parts import LocalizerPart
from crossground.specs.settings import Count, OptionalModel, setting


class ContextualSettings(TrainingSettings):
    width: Count = setting("The width of the hidden layers", 128)
    context: bool = setting("Read the phrase's meaning in its sentence", True)
    geometry: bool = setting("Read a box's position, size and overlaps", True)
    merging: bool = setting("Add unions of boxes, for plurals", True)
    refinement: bool = setting("Move a box's edges", True)
    voting: bool = setting("Average a box with the likely ones that overlap it", False)
    layout: bool = setting(
        "Read where such phrases' boxes lie, alone and in relations, in all training sentences: "
        "also those of the photos that a subset leaves out",
        False,
    )
    second_opinion: OptionalModel = setting(
        "SigLIP or SigLIP 2, whose vector of a box adds to its score, with a weight that "
        "validation chooses. It reads only the validation and test pictures",
        None,
    )

    @property
    def reads_layout(self) -> bool:
        return self.layout

    @property
    def opinion_model(self) -> str | None:
        return self.second_opinion


PART = LocalizerPart(
    name="contextual",
    code="crossground.localization.models.contextual_network:ContextualLocalizer",
    label="Contextual",
    summary="A small trained head that re-scores a frozen detector's best boxes.",
    settings=ContextualSettings,
    needs_shared_space=True,
    place=2,
)
