"""STAC's JSON documents, and the links between them."""

import json
from functools import partial
from typing import Any, NamedTuple
from urllib.parse import urljoin

import httpx

from .web import Passing, Web

MAX_ITEMS = 100_000
Link = dict[str, Any]


class Page(NamedTuple):
    url: str  # that its links are relative to
    body: dict[str, Any]

    def links(self, relation: str) -> list[Link]:
        """Those that lead to JSON, with absolute addresses. A server may also offer HTML and others."""
        return [
            link | {"href": urljoin(self.url, link["href"])}
            for link in self.body.get("links") or ()
            if link.get("rel") == relation and link.get("href") and _is_json(link.get("type") or "application/json")
        ]

    def link(self, relation: str) -> Link | None:
        """One that takes a GET, if there is a choice."""
        return min(self.links(relation), key=lambda link: link.get("method", "GET") != "GET", default=None)


def _is_json(media_type: str) -> bool:
    return media_type.partition(";")[0].strip().endswith(("/json", "/geo+json"))


def follow(web: Web, link: Link) -> Page:
    headers = {"Accept": "application/geo+json, application/json"}
    for name, value in (link.get("headers") or {}).items():
        headers[name] = ", ".join(value) if isinstance(value, list) else str(value)
    if link.get("method", "GET") == "GET":
        return web.ask("GET", link["href"], partial(_read, web), headers=headers)
    return web.ask("POST", link["href"], partial(_read, web), headers=headers, json=link.get("body") or {})


def _read(web: Web, response: httpx.Response) -> Page:
    try:
        body = json.loads(web.body(response))
    except ValueError:
        body = None
    if not isinstance(body, dict):  # as when a proxy in trouble answers in the server's place
        raise Passing("the server's reply is not the JSON of STAC")
    return Page(str(response.url), body)
