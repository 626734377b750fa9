"""Routes that read roads and their history."""

import json
from collections.abc import Iterable
from dataclasses import replace
from typing import Annotated, Any, Literal

import shapely
from fastapi import APIRouter, Body, Request, Response
from sqlalchemy import Row

from ...db import history
from ...db.filters import Filters
from ...db.history import change_features, changeset_objects
from ...db.road_queries import review_queue, road_features
from ...optimizer.errors import BadInput, NotFound
from .. import parsing
from ..geojson import feature_collection
from .dependencies import After, At, Id, Limit, TheFilters, TheStore

router = APIRouter()
GEOJSON = "application/geo+json"


def _page(request: Request, rows: Iterable[Row[*tuple[Any, ...]]], member: str = "features") -> Response:
    """Every page with rows has a `next` link, the last too: a client keeps that one, and later resumes from it."""
    rows = list(rows)
    link = str(request.url.include_query_params(after=rows[-1][0])) if rows else None
    head: dict[str, Any] = {"type": "FeatureCollection"} if member == "features" else {}
    head |= {"next": link, "links": [{"rel": "next", "href": link}] if link else []}
    body = f'{json.dumps(head)[:-1]}, "{member}": [{",".join(text for _, text in rows)}]}}'
    return Response(body, media_type=GEOJSON if member == "features" else "application/json")


def _one(rows: Iterable[Row[*tuple[Any, ...]]], what: str, media_type: str) -> Response:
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


@router.post("/changes/search", summary="Changes within a GeoJSON polygon, feature or collection")
def search(
    request: Request,
    store: TheStore,
    filters: TheFilters,
    area: Annotated[dict[str, Any], Body()],
    after: After = 0,
    limit: Limit = 10_000,
) -> Response:
    """To follow the `next` link, post the same body to it."""
    try:
        shape = shapely.from_geojson(
            json.dumps(area if "type" in area else area.get("intersects") or area.get("geometry"))
        )
    except shapely.errors.GEOSException as error:
        raise BadInput(f"the body is not GeoJSON: {error}") from error
    within = parsing.polygon("the body", shape)
    filters = replace(filters, area=within if filters.area is None else within & filters.area)
    with store.engine.connect() as connection:
        return _page(request, change_features(connection, filters, after, limit))


@router.get("/changes/summary", summary="Kilometres by period and kind")
def summary(
    store: TheStore, filters: TheFilters, period: history.Period = "month", by: Literal["time", "captured"] = "time"
) -> dict[str, Any]:
    with store.engine.connect() as connection:
        return {"summary": history.summary(connection, filters, period, by == "captured")}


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


@router.get("/surveys", summary="Surveys that changed the map, oldest first")
def surveys(store: TheStore) -> dict[str, Any]:
    with store.engine.connect() as connection:
        return {"surveys": history.surveys(connection)}


@router.get("/roads", summary="Roads as GeoJSON")
def roads(
    request: Request, store: TheStore, filters: TheFilters, at: At, after: After = 0, limit: Limit = 10_000
) -> Response:
    with store.engine.connect() as connection:
        return _page(request, road_features(connection, filters, at, after, limit))


@router.get("/review", summary="Proposed and doubtful roads, the surest and longest changes first")
def queue(store: TheStore, filters: TheFilters, limit: Limit = 1000) -> Response:
    with store.engine.connect() as connection:
        features = [text for _, text in review_queue(connection, filters, limit)]
    return Response("".join(feature_collection(features)), media_type=GEOJSON)


@router.get("/roads/{id}/history", summary="The changes of one road, and of the roads that it came from")
def story(store: TheStore, id: Id) -> Response:
    with store.engine.connect() as connection:
        features = [text for _, text in change_features(connection, Filters(road=id))]
    if not features:
        raise NotFound(f"there has never been a road {id}")
    return Response("".join(feature_collection(features)), media_type=GEOJSON)


@router.get("/roads/{id}", summary="One road")
def road(store: TheStore, id: Id, at: At) -> Response:
    with store.engine.connect() as connection:
        return _one(road_features(connection, Filters(road=id), at), f"road {id} in the map", GEOJSON)
