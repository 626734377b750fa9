"""Routes that read roads and their history."""

import json
from dataclasses import replace
from typing import Annotated, Any, Literal

import shapely
from fastapi import APIRouter, Depends, Query, Request, Response
from pydantic_core import from_json
from starlette.requests import ClientDisconnect

from ...db import history
from ...db.filters import Filters
from ...db.history import change_features, changeset_objects
from ...db.road_queries import review_queue, road_features
from ...optimizer.errors import BadInput, NotFound, TooLarge
from .. import parsing
from .dependencies import After, At, Id, Limit, TheFilters, TheStore
from .replies import GEOJSON, JSON, listing, only, page

router = APIRouter()
MAX_AREA_BYTES = 16 << 20
MAX_OUTLINE_DEGREES = 5000  # it gets a vertex every 0.01°


async def _body(request: Request) -> bytes:
    try:
        return await request.body()
    except ClientDisconnect:
        raise BadInput("the body: was cut off") from None


def _area(body: Annotated[bytes, Depends(_body)]) -> shapely.Geometry:
    try:  # unlike the standard library's parser, this one limits nesting, which would overflow the stack further on
        area = from_json(body.decode("utf-8-sig"), allow_inf_nan=False)
    except ValueError as error:
        raise BadInput(f"the body is not JSON: {error}") from None
    if not isinstance(area, dict):
        raise BadInput("the body is not a GeoJSON object")
    if isinstance(features := area.get("features"), list):  # GEOS refuses a feature whose geometry is null
        area["features"] = [each for each in features if not isinstance(each, dict) or each.get("geometry")]
    try:
        shape = shapely.from_geojson(
            json.dumps(area if "type" in area else area.get("intersects") or area.get("geometry"))
        )
    except shapely.errors.GEOSException as error:
        raise BadInput(f"the body is not GeoJSON: {error}") from error
    if shape.length > MAX_OUTLINE_DEGREES:
        raise TooLarge(f"the body: its outline is over the limit of {MAX_OUTLINE_DEGREES:,} degrees")
    return parsing.polygon("the body", shape)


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
        return page(request, change_features(connection, filters, after, limit, newest))


@router.post(
    "/changes/search",
    summary="Changes within a GeoJSON polygon, feature or collection",
    max_body_size=MAX_AREA_BYTES,
    openapi_extra={"requestBody": {"content": {"application/json": {"schema": {"type": "object"}}}}},
)
def search(
    request: Request,
    store: TheStore,
    filters: TheFilters,
    within: Annotated[shapely.Geometry, Depends(_area)],
    after: After = 0,
    limit: Limit = 10_000,
) -> Response:
    """To follow the `next` link, post the same body to it."""
    filters = replace(filters, area=within if filters.area is None else within & filters.area)
    with store.engine.connect() as connection:
        return page(request, change_features(connection, filters, after, limit))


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
        return page(request, changeset_objects(connection, filters, after, limit, newest), "changesets")


@router.get("/changesets/{id}", summary="One changeset")
def changeset(store: TheStore, id: Id) -> Response:
    with store.engine.connect() as connection:
        text = only(changeset_objects(connection, Filters(since=id - 1, until=id)), f"changeset {id}")
    return Response(text, media_type=JSON)


@router.get("/timeline", summary="The history in steps: each survey, and each run of reviews or reverts")
def timeline(store: TheStore, filters: TheFilters, limit: Limit = 200) -> dict[str, Any]:
    """The latest `limit` steps, oldest first."""
    with store.engine.connect() as connection:
        return {"steps": history.timeline(connection, filters, limit)}


@router.get("/surveys", summary="Surveys that changed the map, oldest first")
def surveys(store: TheStore) -> dict[str, Any]:
    with store.engine.connect() as connection:
        return {"surveys": history.surveys(connection)}


@router.get("/roads", summary="Roads as GeoJSON")
def roads(
    request: Request,
    store: TheStore,
    filters: TheFilters,
    at: At,
    id: Annotated[int | None, Query(ge=0, le=parsing.MAX_ID, description="Only this road, if it is there")] = None,
    after: After = 0,
    limit: Limit = 10_000,
) -> Response:
    with store.engine.connect() as connection:
        return page(request, road_features(connection, replace(filters, road=id), at, after, limit))


@router.get("/review", summary="Proposed and doubtful roads, the surest and longest changes first")
def queue(store: TheStore, filters: TheFilters, limit: Limit = 1000) -> Response:
    with store.engine.connect() as connection:
        return listing(review_queue(connection, filters, limit))


@router.get("/roads/{id}/history", summary="The changes of one road, and of the roads that it came from")
def story(store: TheStore, id: Id) -> Response:
    with store.engine.connect() as connection:
        rows = list(change_features(connection, Filters(road=id)))
    if not rows:
        raise NotFound(f"there has never been a road {id}")
    return listing(rows)


@router.get("/roads/{id}", summary="One road")
def road(store: TheStore, id: Id, at: At) -> Response:
    with store.engine.connect() as connection:
        text = only(road_features(connection, Filters(road=id), at), f"road {id} in the map")
    return Response(text, media_type=GEOJSON)
