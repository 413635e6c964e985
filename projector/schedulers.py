"""The projection of each scheduler."""

from .kueue.projection import KueueProjection
from .projection import Projection
from .volcano.projection import VolcanoProjection

PROJECTIONS: dict[str, type[Projection]] = {"kueue": KueueProjection, "volcano": VolcanoProjection}
