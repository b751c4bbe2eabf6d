"""The settings that CCA, C3A and MVA are tuned over."""

from crossground.specs.part_settings import Grid
from crossground.specs.settings import Count, NotNegative, Values, setting

POWER = "Each direction is scaled by its strength to this power"


class SpectralGrid(Grid):
    ridge: Values[NotNegative] = setting(
        "The ridge added to each covariance, as a share of its largest eigenvalue",
        (1e-4, 1e-3, 1e-2, 1e-1, 1.0),
    )
    components: Values[Count] = setting("How many directions are kept", (6, 10, 20, 40))
