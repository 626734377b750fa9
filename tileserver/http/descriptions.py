"""Routes that describe the service: TileJSON, a MapLibre style, and health."""

import html
import math
from typing import Any

from fastapi import APIRouter, Request

from ...db.commit import current
from ...db.overview import Overview, overview
from ...db.tiles import ZOOMS
from .dependencies import TheStore

router = APIRouter()

FIELDS = dict.fromkeys(["from_node", "to_node", "width_m", "confidence", "changeset"], "Number")
FIELDS |= dict.fromkeys(["status", "origin", "name", "class"], "String")


def _view(known: Overview) -> dict[str, Any]:
    """A centre and zoom that show the latest work in about 650 pixels."""
    if not (known.bounds and known.latest):
        return {}
    (west, south, east, north), (left, bottom, right, top) = known.latest, known.bounds
    span = max(east - west, (north - south) / math.cos(math.radians(north)), 1e-4)
    # TileJSON wants the centre within the bounds.
    centre = [min(max((west + east) / 2, left), right), min(max((south + north) / 2, bottom), top)]
    return {"center": centre, "zoom": min(round(math.log2(360 / span * 650 / 512), 1), 17)}


@router.get("/tiles.json", summary="TileJSON 3")
def tilejson(request: Request, store: TheStore) -> dict[str, Any]:
    with store.engine.connect() as connection:
        known = overview(connection)
    described: dict[str, Any] = {
        "tilejson": "3.0.0",
        "name": "Roadstream",
        "tiles": [f"{request.base_url}tiles/{{z}}/{{x}}/{{y}}.mvt"],
        "minzoom": ZOOMS[0],
        "maxzoom": ZOOMS[-1],
        "attribution": html.escape("; ".join(known.credits)),  # clients show it as HTML
        "vector_layers": [
            {"id": layer, "fields": dict.fromkeys(store.settings.tile_field_names, "An imported field") | FIELDS}
            for layer in ("roads", "proposed")
        ],
    }
    if view := _view(known):
        described |= {"bounds": known.bounds, "center": [*view["center"], int(view["zoom"])]}
    return described


@router.get("/style.json", summary="A MapLibre style")
def style(request: Request, store: TheStore) -> dict[str, Any]:
    def line(id: str, layer: str, colour: Any, extra_px: float = 0, **paint: Any) -> dict[str, Any]:
        width = ["interpolate", ["linear"], ["zoom"], 10, 0.7 + extra_px / 2, 18, 4.5 + extra_px]
        return {
            "id": id,
            "type": "line",
            "source": "roadstream",
            "source-layer": layer,
            "layout": {"line-cap": "round", "line-join": "round"},
            "paint": {"line-color": colour, "line-width": width, **paint},
        }

    with store.engine.connect() as connection:
        view = _view(overview(connection))
    return {
        "version": 8,
        "name": "Roadstream",
        **view,
        "sources": {"roadstream": {"type": "vector", "url": str(request.url_for("tilejson"))}},
        "layers": [
            {"id": "background", "type": "background", "paint": {"background-color": "#171c22"}},
            line("casing", "roads", "#171c22", 2.5, **{"line-opacity": 0.6}),
            line("roads", "roads", ["match", ["get", "status"], "doubtful", "#ff7a59", "#ffd84d"]),
            line("proposed", "proposed", "#59c7ff", 0, **{"line-dasharray": [1.5, 2]}),
        ],
    }


@router.get("/healthz", summary="200 while the database answers")
def healthz(store: TheStore) -> dict[str, Any]:
    with store.engine.connect() as connection:
        return {"status": "ok", "changeset": current(connection)}
