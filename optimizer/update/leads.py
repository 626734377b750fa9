"""A glance at a capture, which spares most unchanged cells their tracing."""

import numpy as np

from ..arrays import Bools, Floats, sample
from ..doge.raster import stamp
from .comparison import Comparison
from .rules import Rules
from .windows import box_sums, highest_near

STEP, BLOCK_M = 2, 32  # every second pixel is read, and they are counted in windows of three blocks a side
SURE_WIDTH_M = 3.0  # at least this much of a road's width is read as surely as its middle


def has_leads(mapped_xy: Floats, cold: Bools, view: Comparison, rules: Rules) -> bool:
    """Whether some place shows a good part of what an addition needs. It errs towards yes."""
    now, before = view.now[::STEP, ::STEP], view.before[::STEP, ::STEP]
    on_cold = _points(cold[::STEP, ::STEP] & (now > rules.doge.road_probability))
    if _shows(on_cold, 3 * rules.doge.spur_m):  # the band is over twice as wide as its sure part
        return True
    sure = now >= rules.sure
    unmapped = ~stamp(now.shape, mapped_xy / STEP, int(rules.doge.explained_m / STEP))
    xy = _points(sure & (unmapped | ~(before >= rules.doge.road_probability)))
    earlier = highest_near(view.before, xy, rules.beside_m)
    is_unmapped = sample(unmapped, xy / STEP, False)
    overlooked = xy[is_unmapped & ~(earlier < rules.sure)]
    clear = xy[is_unmapped | (earlier < rules.doge.road_probability)]
    changed = clear[view.likeness.alike(clear) < max(rules.alike, 1 - rules.stands_out)]
    return _shows(overlooked, rules.proposed_m * 0.75) or _shows(changed, rules.seen_stretch_m / 2)


def _points(pixels: Bools) -> Floats:
    return np.column_stack(np.divmod(np.flatnonzero(pixels), pixels.shape[1])[::-1]) * STEP + 0.5


def _shows(xy: Floats, length_m: float) -> bool:
    """Whether one window holds enough of these points for a road of this length."""
    columns, rows = (xy // BLOCK_M).astype(int).T
    counts = np.zeros((1, rows.max(initial=0) + 1, columns.max(initial=0) + 1), "float32")
    np.add.at(counts, (0, rows, columns), 1)
    return bool(box_sums(counts, 3).max() * STEP**2 >= length_m * SURE_WIDTH_M)
