"""What the store knows around a cell."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from datetime import date

from ..arrays import Floats
from ..evidence import Evidence
from ..grid import Bounds
from ..revision import Road


@dataclass(frozen=True)
class Surroundings:
    roads: Sequence[Road] = ()
    earlier: Sequence[Evidence] = ()
    import_extents: Sequence[Bounds] = ()
    barriers: Sequence[tuple[Floats, float]] = ()  # lines along which no road may be added, and their reach in metres
    doubt_dates: Mapping[int, date] = field(default_factory=dict)  # of the captures that doubted a road
