"""The items that a STAC API finds, through all its pages."""

from collections.abc import Iterator
from typing import Any

import httpx

from ...optimizer.errors import BadInput, TooLarge
from .definition import Definition
from .items import digest
from .stac_pages import MAX_ITEMS, Link, Page, follow
from .web import Web

PAGE = 100
IDLE_PAGES = 20  # in a row: a search may go on after an empty page, but some servers link to a next one for ever


def search(web: Web, definition: Definition, endpoint: Link) -> Iterator[Page]:
    """`endpoint` is a search, or a collection's items. It may have parameters of its own."""
    first = _first_request(definition, endpoint)
    link: Link | None = first
    seen, idle = set[str](), 0
    while link and idle < IDLE_PAGES:
        if link.get("merge"):
            link = link | {part: (first.get(part) or {}) | (link.get(part) or {}) for part in ("body", "headers")}
        page = follow(web, link)
        if not isinstance(features := page.body.get("features"), list):
            raise BadInput("the search's reply is not a collection of features")
        matched, idle = page.body.get("numberMatched"), idle + 1
        if len(seen) > MAX_ITEMS or (isinstance(matched, int) and matched > MAX_ITEMS):
            raise TooLarge(f"the search finds over {MAX_ITEMS:,} items; narrow it with --bbox or --collection")
        for feature in features:
            if isinstance(feature, dict) and (key := key_of(feature)) not in seen:
                seen.add(key)
                own, idle = Page(page.url, feature).link("self"), 0
                yield Page(own["href"] if own else page.url, feature)
        link = page.link("next")


def key_of(feature: dict[str, Any]) -> str:
    """An id is unique only within its collection."""
    key = "/".join(str(feature[part]) for part in ("collection", "id") if feature.get(part))
    return key if key and key.isprintable() and len(key) < 500 else digest(key or feature)


def _first_request(definition: Definition, endpoint: Link) -> Link:
    first, last, url = definition.captured_from, definition.captured_to, httpx.URL(endpoint["href"])
    period = f"{f'{first}T00:00:00Z' if first else '..'}/{f'{last}T23:59:59Z' if last else '..'}"
    wanted: dict[str, Any] = {"bbox": definition.bbox, "datetime": (first or last) and period}
    if not url.path.rstrip("/").endswith("/items"):  # where a server must refuse it
        wanted["collections"] = definition.collections
    wanted = {name: value for name, value in wanted.items() if value}
    if endpoint.get("method", "GET") != "GET":
        return endpoint | {"body": {"limit": PAGE} | (endpoint.get("body") or {}) | wanted}
    query = {name: ",".join(map(str, value)) if isinstance(value, tuple) else value for name, value in wanted.items()}
    url = url.copy_merge_params(query | {"limit": url.params.get("limit", PAGE)})
    return endpoint | {"href": str(url), "body": wanted | {"limit": PAGE}}  # for a next link that is a POST
