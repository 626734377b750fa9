"""Routes that describe the service: TileJSON, a MapLibre style, and health."""

from typing import Any
from urllib.parse import urlencode

from fastapi import APIRouter, Request

from ...db.commit import current
from ...db.filters import Moment
from ...db.overview import overview
from .. import tileset
from . import style as drawing
from .dependencies import At, Caller, TheStore

router = APIRouter()


def _query(at: Moment | None) -> str:
    return "" if at is None else f"?{urlencode({'at': at if isinstance(at, int) else at.isoformat()})}"


@router.get("/tiles.json", summary="TileJSON 3")
def tilejson(request: Request, store: TheStore, at: At) -> dict[str, Any]:
    with store.engine.connect() as connection:
        described = tileset.describe(overview(connection), store.settings.tile_field_names)
    url = f"{request.base_url}tiles/{{z}}/{{x}}/{{y}}.mvt{_query(at)}"
    return {"tilejson": "3.0.0", "tiles": [url], **described}


@router.get("/style.json", summary="A MapLibre style")
def style(
    request: Request, store: TheStore, at: At, theme: drawing.Theme = "dark", names: bool = False
) -> dict[str, Any]:
    with store.engine.connect() as connection:
        view = tileset.view(overview(connection))
    source = {"type": "vector", "url": f"{request.url_for('tilejson')}{_query(at)}"}
    layers = drawing.layers(theme) + ([drawing.names(theme)] if names else [])
    about = {"version": 8, "name": "Roadstream", "metadata": {"roadstream:rank": drawing.RANK}}
    return {**about, **view, "sources": {drawing.SOURCE: source}, "layers": layers}


@router.get("/healthz", summary="200 while the database answers")
def healthz(store: TheStore, caller: Caller) -> dict[str, Any]:
    with store.engine.connect() as connection:
        changeset = current(connection)
    return {"status": "ok"} | ({"changeset": changeset} if caller or not store.settings.private_reads else {})
