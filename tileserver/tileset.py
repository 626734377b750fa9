"""What the tiles hold, as TileJSON describes it: for the server, and for the archives that `export` writes."""

import html
import math
from collections.abc import Sequence
from typing import Any

from ..db.overview import Overview
from ..db.tiles.grid import ZOOMS

LAYERS = {"roads": "Present and doubtful roads", "proposed": "Roads that await review"}
FIELDS = dict.fromkeys(["from_node", "to_node", "width_m", "confidence", "changeset", "rank"], "Number")
FIELDS |= dict.fromkeys(["status", "origin", "name", "class"], "String")


def view(known: Overview) -> dict[str, Any]:
    """A centre and zoom that show the latest work in about 650 pixels."""
    if not (known.bounds and known.latest):
        return {}
    (west, south, east, north), (left, bottom, right, top) = known.latest, known.bounds
    span = max(east - west, (north - south) / math.cos(math.radians(north)), 1e-4)
    # TileJSON wants the centre within the bounds.
    centre = [min(max((west + east) / 2, left), right), min(max((south + north) / 2, bottom), top)]
    return {"center": centre, "zoom": min(round(math.log2(360 / span * 650 / 512), 1), 17)}


def describe(known: Overview, imported_fields: Sequence[str], max_zoom: int = ZOOMS[-1]) -> dict[str, Any]:
    fields = dict.fromkeys(imported_fields, "An imported field") | FIELDS
    described: dict[str, Any] = {
        "name": "Roadstream",
        "minzoom": ZOOMS[0],
        "maxzoom": max_zoom,
        "attribution": html.escape("; ".join(known.credits)),  # clients show it as HTML
        "vector_layers": [{"id": id, "description": text, "fields": fields} for id, text in LAYERS.items()],
    }
    if start := view(known):
        described |= {"bounds": known.bounds, "center": [*start["center"], min(int(start["zoom"]), max_zoom)]}
    return described
