"""An XYZ service, over an area. An item is the tiles of one cell."""

import hashlib
import json
import re
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from itertools import product
from pathlib import Path

import httpx
import numpy as np

from ...optimizer.errors import BadInput, TooLarge
from ...optimizer.grid import CELL_ZOOM, WORLD, Grid, to_mercator
from ...optimizer.imagery.finding import sources_among
from ...optimizer.imagery.patches import FINE_ENOUGH_M, Patch, cell_of
from ...optimizer.imagery.tile_sets import MAX_TILES, MAX_ZOOM
from ..parsing import MAX_LATITUDE
from . import secrets
from .definition import Definition
from .items import Fetched, Item, Visit

AT_ONCE = 4
GRAZE = 0.002  # of a tile: a box that was rounded from tiles' edges does not reach their neighbours
NO_TILE = (204, 404, 410)
Stamp = dict[str, str]  # the headers that ask whether a tile has changed, or else its hash; empty for no tile
CONDITIONS = {"etag": "If-None-Match", "last-modified": "If-Modified-Since"}


def patches(definition: Definition) -> list[Patch]:
    """The area's tiles, cut by cell. Refuses a definition that could not be polled."""
    fields = set(re.findall(r"\{[^}]*\}", secrets.VARIABLE.sub("", definition.location)))
    if fields not in ({"{z}", "{x}", "{y}"}, {"{z}", "{x}", "{-y}"}):
        raise BadInput("the source: a tile service's URL holds {z}, {x} and {y} (or {-y}), and no other field")
    if not definition.bbox:
        raise BadInput("--bbox: a tile service needs the area to fetch")
    zooms = range(CELL_ZOOM, MAX_ZOOM + 1)
    if definition.zoom is not None and definition.zoom not in zooms:
        raise BadInput(f"--zoom: must be from {CELL_ZOOM} to {MAX_ZOOM}")
    z = definition.zoom or next(z for z in zooms if _areas(definition.bbox, z)[0].resolution_m <= FINE_ENOUGH_M)
    areas = _areas(definition.bbox, z)
    if (count := sum(area.count for area in areas)) > MAX_TILES:
        raise TooLarge(f"--bbox: {count:,} tiles at zoom {z} is over the limit of {MAX_TILES:,}")
    side = 2 ** (z - CELL_ZOOM)
    return [
        Patch(z, left, top, right, bottom)
        for area in areas
        for (left, right), (top, bottom) in product(
            _cut(area.left, area.right, side), _cut(area.top, area.bottom, side)
        )
    ]


def _areas(bbox: tuple[float, float, float, float], z: int) -> list[Patch]:
    """Two if it crosses the antimeridian."""
    west, south, east, north = bbox
    areas = []
    for left, right in [(west, east)] if west <= east else [(west, 180), (-180, east)]:
        corners = np.array([[left, north], [right, south]]).astype(float)
        corners[:, 1] = corners[:, 1].clip(-MAX_LATITUDE, MAX_LATITUDE)
        inside = Grid.over(WORLD, 2**z).to_px(to_mercator(corners)) + np.array([[GRAZE], [-GRAZE]])
        areas.append(Patch.around(z, inside.clip(0, 2**z - 1).astype(int).tolist()))
    return areas


def _cut(first: int, stop: int, side: int) -> Iterator[tuple[int, int]]:
    return ((max(start, first), min(start + side, stop)) for start in range(first // side * side, stop, side))


def items(visit: Visit) -> list[Item]:
    keyed = {"/".join(map(str, cell_of(patch.z, patch.left, patch.top))): patch for patch in patches(visit.definition)}
    return [Item(key, partial(_fetch, visit, key, patch)) for key, patch in keyed.items()]


def _fetch(visit: Visit, key: str, patch: Patch, folder: Path) -> Fetched | None:
    places = list(patch.places)
    files = [folder / f"{patch.z}/{x}/{y}.png" for x, y in places]  # a tile's bytes tell its format

    def stamps(earlier: list[Stamp]) -> list[Stamp]:
        with ThreadPoolExecutor(AT_ONCE) as pool:
            return list(pool.map(partial(_fetch_tile, visit, patch.z), places, files, earlier))

    known = json.loads(version) if (version := visit.versions.get(key)) else None
    now = stamps(known or [{}] * len(places))
    if known and now != known:  # the tiles that have not changed are needed too
        now = stamps([stamp if file.exists() else {} for stamp, file in zip(now, files, strict=True)])
    if now == known:
        return None
    if not (found := [file for file in files if file.exists()]):
        return Fetched(json.dumps(now), [BadInput(f"cell {key}: the service has no tiles there at zoom {patch.z}")])
    return Fetched(json.dumps(now), list(sources_among(found, lambda _: f"cell {key}")))


def _fetch_tile(visit: Visit, z: int, place: tuple[int, int], file: Path, earlier: Stamp) -> Stamp:
    """Writes the tile, unless it is there or the server says that it has not changed."""

    def read(response: httpx.Response) -> Stamp:
        if response.status_code == httpx.codes.NOT_MODIFIED:
            return earlier
        if response.status_code in NO_TILE or not (data := visit.web.body(response)):
            return {}
        file.parent.mkdir(parents=True, exist_ok=True)
        file.write_bytes(data)
        # One is enough, and of the two an ETag says more.
        name = next(filter(response.headers.get, CONDITIONS), None)
        return {CONDITIONS[name]: response.headers[name]} if name else {"sha1": hashlib.sha1(data).hexdigest()}

    if file.exists():
        return earlier
    (x, y), url = place, visit.web.home
    for field, number in {"{z}": z, "{x}": x, "{y}": y, "{-y}": 2**z - 1 - y}.items():
        url = url.replace(field, str(number))
    asking = {name: value for name, value in earlier.items() if name in CONDITIONS.values()}
    return visit.web.ask("GET", url, read, accepted=(httpx.codes.NOT_MODIFIED, *NO_TILE), headers=asking)
