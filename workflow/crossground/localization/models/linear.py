"""The settings and the record of the paper's localizer."""

from crossground.specs.part_settings import CcaStartSettings
from crossground.specs.parts import LocalizerPart
from crossground.specs.settings import NotNegative, setting


class LinearSettings(CcaStartSettings):
    margin: NotNegative = setting(
        "The margin by which a phrase's true region must beat its wrong ones. The paper has none",
        0.0,
    )
    geometry: bool = setting("Add box position and size to the features; the paper does not", False)


PART = LocalizerPart(
    name="linear",
    code="crossground.localization.models.linear_network:LinearLocalizer",
    label="Linear",
    summary="The paper's model: the cosine of two linear embeddings, starting from CCA.",
    settings=LinearSettings,
    place=1,
)
