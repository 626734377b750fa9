"""A STAC API or catalogue. Of each item, one asset is taken."""

import re
from collections.abc import Iterator
from functools import partial
from pathlib import Path
from typing import Any
from urllib.parse import urljoin, urlsplit

import httpx

from ...optimizer.errors import BadInput
from ...optimizer.imagery.dates import Dated, as_time, parse_date
from ...optimizer.imagery.inspection import check_resolution
from ...optimizer.imagery.scene import Source
from ...optimizer.imagery.tile_sets import is_url, suffix_of
from .bucket import Bucket, split
from .definition import Definition
from .items import Fetched, Item, Visit, digest
from .stac_catalogue import DeadLink, is_within, walk
from .stac_pages import Page, follow
from .stac_search import key_of, search
from .web import Web

NOT_THE_PICTURE = {"thumbnail", "overview", "metadata", "cloud", "cloud-shadow", "data-mask", "snow-ice"}


def items(visit: Visit) -> list[Item]:
    """Oldest first, so that each later capture is compared with those before it."""
    found = list(_found(visit.web, visit.definition))
    features = [each for each in found if isinstance(each, Page) and is_within(visit.definition, each.body)]
    features.sort(key=lambda feature: str(_time_of(feature.body)[1]))
    fetches = {(key := key_of(feature.body)): partial(_fetch, visit, key, feature) for feature in features}
    for dead in (each for each in found if isinstance(each, DeadLink)):
        fetches[key_of({"id": urlsplit(dead.url).path})] = partial(_fail, dead.error)  # its query may be a secret
    return [Item(key, fetch) for key, fetch in fetches.items()]


def _found(web: Web, definition: Definition) -> Iterator[Page | DeadLink]:
    """Only a search is given parameters: elsewhere a server must refuse those that it does not know."""
    home = {"href": web.home}
    if httpx.URL(web.home).path.rstrip("/").endswith(("/search", "/items")):
        return search(web, definition, home)
    page = follow(web, home)
    if endpoint := home if "features" in page.body else page.link("items") or page.link("search"):
        return search(web, definition, endpoint)
    if "stac_version" not in page.body:
        raise BadInput("not a STAC API, catalogue, collection or item: it has no stac_version")
    return walk(web, definition, page)


def _fail(error: Exception, _: Path) -> Fetched | None:
    raise error


def _time_of(feature: dict[str, Any]) -> tuple[str, object]:
    """`datetime` is null for a period, of which the start claims least."""
    properties = feature.get("properties") or {}
    name = "datetime" if properties.get("datetime") else "start_datetime"
    return name, properties.get(name)


def _fetch(visit: Visit, key: str, feature: Page, folder: Path) -> Fetched | None:
    properties = feature.body.get("properties") or {}
    try:
        dated, asset = _dated(key, feature.body), _asset(key, feature.body, visit.definition.asset)
        if isinstance(gsd := asset.get("gsd", properties.get("gsd")), int | float):
            check_resolution(key, gsd)
        href = urljoin(feature.url, asset["href"])
        url = _link(visit, key, href)
    except BadInput as error:
        return None if visit.versions.get(key) == digest(str(error)) else Fetched(digest(str(error)), [error])
    # A link's query is often a signature, which differs each time.
    edition = asset.get("file:checksum") or asset.get("updated") or properties.get("updated") or _probe(visit, url)
    version = digest(href.partition("?")[0], dated, edition)
    if visit.versions.get(key) == version:
        return None
    visit.web.download(url, folder / "asset")
    return Fetched(version, [Source(str(folder / "asset"), key, bands=_bands(asset))], dated)


def _dated(key: str, feature: dict[str, Any]) -> Dated | None:
    name, text = _time_of(feature)
    try:
        return Dated(as_time(parse_date(str(text))).date(), f"the STAC item's {name}") if text else None
    except ValueError as error:
        raise BadInput(f"{key}: its {name} {error}") from None


def _asset(key: str, feature: dict[str, Any], wanted: str | None) -> dict[str, Any]:
    assets = {name: asset for name, asset in (feature.get("assets") or {}).items() if asset.get("href")}
    if wanted:
        choices = [[wanted] if wanted in assets else []]
    else:
        rasters = [name for name, asset in assets.items() if _is_raster(asset)]
        visual = [name for name in rasters if "visual" in (assets[name].get("roles") or ())]
        choices = [visual, *([name] for name in ("visual", "image") if name in rasters), rasters]
    if not (chosen := next((names for names in choices if len(names) == 1), None)):
        problem = f"has no asset {wanted!r}" if wanted else "has no one asset that is plainly its picture"
        raise BadInput(f"{key}: {problem}; name one with --asset ({', '.join(map(ascii, assets)) or 'it has none'})")
    return dict(assets[chosen[0]])


def _is_raster(asset: dict[str, Any]) -> bool:
    kind = asset.get("type") or suffix_of(asset["href"])
    return bool(re.search("tif|jp2", kind)) and NOT_THE_PICTURE.isdisjoint(asset.get("roles") or ())


def _link(visit: Visit, key: str, href: str) -> str:
    if href.startswith("s3://"):
        name, path = split(href)
        return Bucket(name, visit.definition).link(path)
    if not is_url(href):
        raise BadInput(f"{key}: its asset is not at an http, https or s3 address")
    return href


def _probe(visit: Visit, url: str) -> list[str | None]:
    """For a catalogue that does not say when an item changed. A signed link would refuse a HEAD."""

    def read(response: httpx.Response) -> list[str | None]:
        return [response.headers.get(name) for name in ("etag", "last-modified", "content-range", "content-length")]

    return visit.web.ask("GET", url, read, headers={"Range": "bytes=0-0", "Accept-Encoding": "identity"})


def _bands(asset: dict[str, Any]) -> tuple[int, ...] | None:
    """STAC 1.1 has `bands` where 1.0 has `eo:bands`."""
    bands = asset.get("bands") or asset.get("eo:bands") or ()
    names = [band.get("eo:common_name") or band.get("common_name") for band in bands]
    colours = ("red", "green", "blue")
    return tuple(names.index(colour) + 1 for colour in colours) if all(map(names.__contains__, colours)) else None
