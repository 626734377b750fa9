"""OGC API Features (Part 1: Core) for roads and changes."""

import json
from dataclasses import replace
from datetime import UTC, datetime
from typing import Annotated, Any, Literal

from fastapi import APIRouter, Depends, Query, Request, Response

from ...db.filters import Filters, Moment
from ...db.history import change_count, change_features
from ...db.overview import overview
from ...db.road_queries import count_of, road_features
from ...optimizer.errors import BadInput, NotFound
from .. import parsing
from .dependencies import After, Id, TheFilters, TheStore
from .replies import GEOJSON, link, link_after, listing, only

CRS84 = "http://www.opengis.net/def/crs/OGC/1.3/CRS84"
RELATIONS = "http://www.opengis.net/def/rel/ogc/1.0"
MAX_LIMIT = 10_000
CONFORMANCE = {
    "ogcapi-features-1": ["core", "geojson"],
    "ogcapi-tiles-1": ["core", "tileset", "tilesets-list", "geodata-tilesets", "mvt"],
}
COLLECTIONS = {
    "roads": "The road network. `datetime` gives the roads that were in the map then.",
    "changes": "Every change of a road, oldest first. `datetime` is when the map changed.",
}


async def _known_parameters(request: Request, f: Literal["json"] | None = None) -> None:
    """The standard refuses a parameter that the API does not define, so that a mistyped filter is noticed.

    Only `items` does: GDAL sends the parameters of the URL that it was given to the other routes too.
    """
    defined = request.app.openapi()["paths"][request.scope["route"].path]["get"]["parameters"]
    if unknown := request.query_params.keys() - {each["name"] for each in defined if each["in"] == "query"}:
        raise BadInput(f"{min(unknown)}: there is no such parameter")


async def _collection(collection: str) -> str:
    if collection not in COLLECTIONS:
        raise NotFound(f"there is no collection {collection!r}, only {' and '.join(COLLECTIONS)}")
    return collection


router = APIRouter(tags=["OGC API Features"])
Collection = Annotated[str, Depends(_collection)]


def landing_page(request: Request) -> dict[str, Any]:
    openapi = ".".join(request.app.openapi_version.split(".")[:2])
    return {
        "title": "Roadstream",
        "description": "A road map that is kept current from imagery, and its history",
        "links": [
            link(request, "self", "?f=json"),
            link(request, "alternate", "", "text/html"),
            link(request, "service-desc", "openapi.json", f"application/vnd.oai.openapi+json;version={openapi}"),
            link(request, "service-doc", "docs", "text/html"),
            link(request, "conformance", "conformance"),
            link(request, f"{RELATIONS}/conformance", "conformance"),
            link(request, "data", "collections"),
            link(request, f"{RELATIONS}/tiling-schemes", "tileMatrixSets"),
        ],
    }


@router.get("/conformance", summary="The parts of the OGC API that this server implements")
def conformance() -> dict[str, list[str]]:
    classes = [(standard, name) for standard, names in CONFORMANCE.items() for name in names]
    return {"conformsTo": [f"http://www.opengis.net/spec/{standard}/1.0/conf/{name}" for standard, name in classes]}


def _describe(request: Request, name: str, bounds: list[float] | None) -> dict[str, Any]:
    path = f"collections/{name}"
    links = [link(request, "self", path), link(request, "items", f"{path}/items", GEOJSON)]
    if name == "roads":
        links.append(link(request, f"{RELATIONS}/tilesets-vector", f"{path}/tiles"))
    return {
        "id": name,
        "title": name.capitalize(),
        "description": COLLECTIONS[name],
        "itemType": "feature",
        "crs": [CRS84],
        **({"extent": {"spatial": {"bbox": [bounds], "crs": CRS84}}} if bounds else {}),
        "links": links,
    }


@router.get("/collections", summary="Roads and changes")
def collections(request: Request, store: TheStore) -> dict[str, Any]:
    with store.engine.connect() as connection:
        bounds = overview(connection).bounds
    described = [_describe(request, name, bounds) for name in COLLECTIONS]
    return {"links": [link(request, "self", "collections")], "collections": described}


@router.get("/collections/{collection}", summary="One collection")
def collection(request: Request, store: TheStore, name: Collection) -> dict[str, Any]:
    with store.engine.connect() as connection:
        return _describe(request, name, overview(connection).bounds)


def _period(text: str) -> tuple[Moment, Moment]:
    """Just before an instant or an interval, and its end. Either end of an interval may be open."""
    ends = text.split("/")
    start, end = ("" if each == ".." else each for each in (ends[0], ends[-1]))
    if len(ends) > 2 or not (start or end):
        raise BadInput(f"datetime: {text!r} is not a time, or an interval such as 2026-05-01/..")
    since, until = parsing.moment("datetime", start, start=True), parsing.moment("datetime", end)
    if isinstance(since, int) or isinstance(until, int):
        raise BadInput(f"datetime: {text!r} is not an ISO date or time")
    if since and until and since >= until:
        raise BadInput(f"datetime: {text!r} ends before it begins")
    return since or 0, until or datetime.max.replace(tzinfo=UTC)


@router.get("/collections/{collection}/items", summary="Features as GeoJSON", dependencies=[Depends(_known_parameters)])
def items(
    request: Request,
    store: TheStore,
    name: Collection,
    filters: TheFilters,
    period: Annotated[str | None, Query(alias="datetime", description="A time, or an interval: START/END")] = None,
    limit: Annotated[int, Query(ge=1, description=f"More than {MAX_LIMIT} counts as {MAX_LIMIT}")] = 1000,
    after: After = 0,
) -> Response:
    limit = min(limit, MAX_LIMIT)
    since, until = _period(period) if period else (None, None)
    if period and name == "changes":
        if filters.since is not None or filters.until is not None:
            raise BadInput("datetime: cannot be given together with since or until")
        filters = replace(filters, since=since, until=until)
    with store.engine.connect() as connection:
        # Only the first page says how many match, since counting reads them all.
        if name == "changes":
            rows = list(change_features(connection, filters, after, limit + 1))
            matched = None if after else change_count(connection, filters)
        else:
            rows = list(road_features(connection, filters, until, after, limit + 1, back_to=since))
            matched = None if after else count_of(connection, filters, until, back_to=since)
    links = [{"rel": "self", "type": GEOJSON, "href": str(request.url)}]
    if len(rows) > limit:
        links.append({"rel": "next", "type": GEOJSON, "href": link_after(request, rows[limit - 1][0])})
    head: dict[str, Any] = {"links": links, "numberReturned": len(rows[:limit])}
    return listing(rows[:limit], **head if matched is None else head | {"numberMatched": matched})


@router.get("/collections/{collection}/items/{id}", summary="One feature")
def item(request: Request, store: TheStore, name: Collection, id: Id) -> Response:
    with store.engine.connect() as connection:
        if name == "changes":
            text = only(change_features(connection, Filters(change=id)), f"change {id}")
        else:
            text = only(road_features(connection, Filters(road=id)), f"road {id} in the map")
    path = f"collections/{name}"
    links = [link(request, "self", f"{path}/items/{id}", GEOJSON), link(request, "collection", path)]
    return Response(f'{text[:-1]}, "links": {json.dumps(links)}}}', media_type=GEOJSON)
