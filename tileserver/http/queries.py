"""Routes that read roads and their history."""

import json
from collections.abc import Iterable
from typing import Any

from fastapi import APIRouter, Request, Response
from sqlalchemy import Row

from ...db.filters import Filters
from ...db.history import change_features, changeset_objects
from ...db.roads import road_features
from ...optimizer.errors import NotFound
from .. import parsing
from .dependencies import After, At, Id, Limit, TheFilters, TheStore

router = APIRouter()
GEOJSON = "application/geo+json"


def _page(request: Request, rows: Iterable[Row[Any, str]], member: str = "features") -> Response:
    """Every page with rows has a `next` link, the last too: a client keeps that one, and later resumes from it."""
    rows = list(rows)
    link = str(request.url.include_query_params(after=rows[-1][0])) if rows else None
    head: dict[str, Any] = {"type": "FeatureCollection"} if member == "features" else {}
    head |= {"next": link, "links": [{"rel": "next", "href": link}] if link else []}
    body = f'{json.dumps(head)[:-1]}, "{member}": [{",".join(text for _, text in rows)}]}}'
    return Response(body, media_type=GEOJSON if member == "features" else "application/json")


def _one(rows: Iterable[Row[Any, str]], what: str, media_type: str) -> Response:
    for _, text in list(rows):
        return Response(text, media_type=media_type)
    raise NotFound(f"there is no {what}")


@router.get("/changes", summary="Changes as GeoJSON, oldest first")
def changes(
    request: Request,
    store: TheStore,
    filters: TheFilters,
    after: After = 0,
    limit: Limit = 10_000,
    newest: bool = False,
) -> Response:
    with store.engine.connect() as connection:
        return _page(request, change_features(connection, filters, after, limit, newest))


@router.get("/changesets", summary="Changesets, oldest first")
def changesets(
    request: Request, store: TheStore, filters: TheFilters, after: After = 0, limit: Limit = 1000, newest: bool = False
) -> Response:
    with store.engine.connect() as connection:
        return _page(request, changeset_objects(connection, filters, after, limit, newest), "changesets")


@router.get("/changesets/{id}", summary="One changeset")
def changeset(store: TheStore, id: Id) -> Response:
    with store.engine.connect() as connection:
        return _one(
            changeset_objects(connection, Filters(since=id - 1, until=id)), f"changeset {id}", "application/json"
        )


@router.get("/roads", summary="Roads as GeoJSON")
def roads(
    request: Request, store: TheStore, at: At, bbox: str | None = None, after: After = 0, limit: Limit = 10_000
) -> Response:
    with store.engine.connect() as connection:
        return _page(request, road_features(connection, parsing.filters(bbox), at, after, limit))


@router.get("/roads/{id}", summary="One road")
def road(store: TheStore, id: Id, at: At) -> Response:
    with store.engine.connect() as connection:
        return _one(road_features(connection, Filters(road=id), at), f"road {id} in the map", GEOJSON)
