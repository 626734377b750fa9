"""The items that a STAC API finds, through all its pages."""

import json
from collections.abc import Iterator
from functools import partial
from typing import Any, NamedTuple
from urllib.parse import urljoin

import httpx

from ...optimizer.errors import BadInput, TooLarge
from .definition import Definition
from .web import Passing, Web

MAX_ITEMS, PAGE = 100_000, 100
EMPTY_PAGES = 20  # in a row: a search may go on after an empty page, but some servers link to a next one for ever


class Page(NamedTuple):
    url: str  # that its links are relative to
    body: dict[str, Any]

    def link(self, relation: str) -> dict[str, Any] | None:
        """One that takes a GET, if there is a choice."""
        links = [link for link in self.body.get("links") or () if link.get("rel") == relation and link.get("href")]
        return min(links, key=lambda link: link.get("method", "GET") != "GET", default=None)


def found(web: Web, definition: Definition) -> Iterator[Page]:
    """The location is an API's landing page, a collection, or a search with any parameters of its own."""
    search = _search(definition)
    page = _get(web, "GET", _with_query(web.home, search))
    if "features" not in page.body:
        if not (link := page.link("search") or page.link("items")):
            raise BadInput("not a STAC API, collection or search: it has no features, and no link to search or items")
        page = _follow(web, page, link, search, is_first=True)
    followed, count, empty = [], 0, 0
    while True:
        if not isinstance(features := page.body.get("features"), list):
            raise BadInput("the search's reply is not a collection of features")
        count, empty = count + len(features), 0 if features else empty + 1
        if count > MAX_ITEMS or (isinstance(matched := page.body.get("numberMatched"), int) and matched > MAX_ITEMS):
            raise TooLarge(f"the search finds over {MAX_ITEMS:,} items; narrow it with --bbox or --collection")
        yield from (Page(page.url, feature) for feature in features if isinstance(feature, dict))
        if not (link := page.link("next")) or link in followed or empty >= EMPTY_PAGES:
            return
        followed.append(link)
        page = _follow(web, page, link, search)


def _search(definition: Definition) -> dict[str, Any]:
    """As the body of a POST has it."""
    first, last = definition.captured_from, definition.captured_to
    period = f"{f'{first}T00:00:00Z' if first else '..'}/{f'{last}T23:59:59Z' if last else '..'}"
    search = {"bbox": definition.bbox, "collections": definition.collections, "datetime": (first or last) and period}
    return {name: value for name, value in search.items() if value}


def _with_query(url: str, search: dict[str, Any]) -> str:
    address = httpx.URL(url)
    query = {name: ",".join(map(str, value)) if isinstance(value, tuple) else value for name, value in search.items()}
    return str(address.copy_merge_params(query | {"limit": address.params.get("limit", PAGE)}))


def _follow(web: Web, page: Page, link: dict[str, Any], search: dict[str, Any], is_first: bool = False) -> Page:
    url, headers = urljoin(page.url, link["href"]), link.get("headers")
    if link.get("method", "GET") == "GET":
        return _get(web, "GET", _with_query(url, search) if is_first else url, headers=headers)
    body = (search | {"limit": PAGE} if is_first or link.get("merge") else {}) | (link.get("body") or {})
    return _get(web, "POST", url, headers=headers, json=body)


def _get(web: Web, method: str, url: str, **options: Any) -> Page:
    return web.ask(method, url, partial(_read, web), **options)


def _read(web: Web, response: httpx.Response) -> Page:
    try:
        body = json.loads(web.body(response))
    except ValueError:
        body = None
    if not isinstance(body, dict):  # as when a proxy in trouble answers in the server's place
        raise Passing("the server's reply is not the JSON of a STAC API")
    return Page(str(response.url), body)
