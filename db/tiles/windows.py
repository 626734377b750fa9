"""A window in SQL."""

from typing import Any

from ..versions import sql_array
from .grid import Window

# The rows of `touched_tiles` or `sketches` for the tiles that cover it.
COVERING = """
    unnest(%(xs)s::int[], %(ys)s::int[]) AS tile (x, y) JOIN {} USING (x, y) WHERE zoom = %(zoom)s
"""


def in_reach(test: str, boxes: int) -> str:
    """A condition that `test`, with a box in place of {}, holds for any of the window's boxes."""
    corners = (f"%(left{n})s, %(bottom{n})s, %(right{n})s, %(top{n})s" for n in range(boxes))
    return "({})".format(" OR ".join(test.format(f"(SELECT ST_MakeEnvelope({box}, 3857))") for box in corners))


def values_of(window: Window) -> dict[str, Any]:
    xs, ys = (sql_array(tile[axis] for tile in window.cover) for axis in (0, 1))
    boxes = {f"{edge}{n}": value for n, box in enumerate(window.boxes) for edge, value in box._asdict().items()}
    place = {"srid": window.srid, "zoom": window.zoom, "unit": window.unit, "xs": xs, "ys": ys}
    return place | boxes | window.bounds._asdict()
