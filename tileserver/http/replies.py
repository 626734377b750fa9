"""Replies made of rows whose JSON is text already."""

import json
from collections.abc import Iterable
from typing import Any

from fastapi import Request, Response
from sqlalchemy import Row

from ...optimizer.errors import NotFound

JSON, GEOJSON = "application/json", "application/geo+json"
Rows = Iterable[Row[*tuple[Any, ...]]]  # of id and JSON text


def link(request: Request, rel: str, path: str, type: str = JSON) -> dict[str, Any]:
    return {"rel": rel, "type": type, "href": f"{request.base_url}{path.removeprefix('/')}"}


def link_after(request: Request, id: int) -> str:
    return str(request.url.include_query_params(after=id))


def listing(rows: Rows, member: str = "features", **head: Any) -> Response:
    """An object with the members of `head`, and the rows as one more."""
    if member == "features":
        head = {"type": "FeatureCollection"} | head
    body = f'{json.dumps(head)[:-1]}, "{member}": [{",".join(text for _, text in rows)}]}}'
    return Response(body, media_type=GEOJSON if member == "features" else JSON)


def page(request: Request, rows: Rows, member: str = "features") -> Response:
    """Every page with rows has a `next` link, the last too: a client keeps that one, and later resumes from it."""
    rows = list(rows)
    url = link_after(request, rows[-1][0]) if rows else None
    return listing(rows, member, next=url, links=[{"rel": "next", "href": url}] if url else [])


def only(rows: Rows, what: str) -> str:
    for _, text in list(rows):
        return str(text)
    raise NotFound(f"there is no {what}")
