"""OGC API Tiles, part 1: the roads in any of morecantile's tile matrix sets."""

from typing import Any

from fastapi import APIRouter, Request, Response

from ...db.overview import overview
from ...db.tiles.grid import MEDIA_TYPE
from .. import tileset
from ..matrix_sets import address, matrix_set, matrix_sets, zooms_of
from .dependencies import At, TheStore
from .ogc_features import CRS84, RELATIONS
from .replies import link
from .tile_replies import as_response
from .tile_route import road_tile

router = APIRouter(tags=["OGC API Tiles"])
TILES = "/collections/roads/tiles"


def _definition(name: str) -> dict[str, Any]:
    return matrix_set(name).model_dump(mode="json", exclude_none=True)


@router.get("/tileMatrixSets", summary="The tile matrix sets")
def definitions(request: Request) -> dict[str, Any]:
    def entry(name: str) -> dict[str, Any]:
        brief = {key: value for key, value in _definition(name).items() if key in ("title", "uri", "crs")}
        return {"id": name, **brief, "links": [link(request, "self", f"/tileMatrixSets/{name}")]}

    return {"tileMatrixSets": [entry(name) for name in matrix_sets()]}


@router.get("/tileMatrixSets/{tms}", summary="One tile matrix set")
def definition(tms: str) -> dict[str, Any]:
    return _definition(tms)


def _summary(request: Request, name: str) -> dict[str, Any]:
    defined = _definition(name)
    template = link(request, "item", f"{TILES}/{name}/{{tileMatrix}}/{{tileRow}}/{{tileCol}}", MEDIA_TYPE)
    return {
        "title": f"Roads in {name}",
        "dataType": "vector",
        "crs": defined["crs"],
        **({"tileMatrixSetURI": defined["uri"]} if "uri" in defined else {}),
        "links": [
            link(request, "self", f"{TILES}/{name}"),
            link(request, f"{RELATIONS}/tiling-scheme", f"/tileMatrixSets/{name}"),
            template | {"templated": True},
        ],
    }


@router.get(TILES, summary="The roads' tilesets")
def tilesets(request: Request) -> dict[str, Any]:
    return {"links": [link(request, "self", TILES)], "tilesets": [_summary(request, name) for name in matrix_sets()]}


@router.get(TILES + "/{tms}", summary="One tileset")
def metadata(request: Request, store: TheStore, tms: str) -> dict[str, Any]:
    matrices = [matrix_set(tms).matrix(zoom) for zoom in zooms_of(tms)]
    with store.engine.connect() as connection:
        described = tileset.describe(overview(connection), store.settings.tile_field_names)
    more: dict[str, Any] = {
        "attribution": described["attribution"],
        "layers": [
            {"id": id, "description": text, "dataType": "vector", "geometryDimension": 1}
            for id, text in tileset.LAYERS.items()
        ],
        "tileMatrixSetLimits": [
            {"tileMatrix": matrix.id, "minTileRow": 0, "minTileCol": 0}
            | {"maxTileRow": matrix.matrixHeight - 1, "maxTileCol": matrix.matrixWidth - 1}
            for matrix in matrices
        ],
    }
    if bounds := described.get("bounds"):
        more["boundingBox"] = {"lowerLeft": bounds[:2], "upperRight": bounds[2:], "crs": CRS84}
    return _summary(request, tms) | more


@router.get(TILES + "/{tms}/{z}/{y}/{x}", summary="A tile; the row comes before the column", response_class=Response)
async def tile(request: Request, at: At, tms: str, z: int, y: int, x: int) -> Response:
    return as_response(await road_tile(request.scope, address(tms, z, x, y), at))
