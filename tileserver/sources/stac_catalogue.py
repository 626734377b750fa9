"""The items of a static STAC catalogue: files that link to each other, with no server to choose among them."""

from collections.abc import Iterator
from typing import Any, NamedTuple

from ...optimizer.errors import TooLarge
from .definition import Definition
from .stac_pages import MAX_ITEMS, Page, follow
from .web import Passing, Unavailable, Web


class DeadLink(NamedTuple):
    url: str
    error: Unavailable


def walk(web: Web, definition: Definition, root: Page) -> Iterator[Page | DeadLink]:
    """Those under the chosen collections. A collection that lies outside the area or the dates is not entered."""
    todo, seen = [(root.url, not definition.collections)], {root.url}
    while todo:
        url, is_chosen = todo.pop()
        try:
            page = root if url == root.url else follow(web, {"href": url})
        except Unavailable as error:
            if isinstance(error, Passing) or error.wait_s:  # the server's fault, and not the link's
                raise
            yield DeadLink(url, error)
            continue
        if page.body.get("type") == "Feature":
            yield page
        elif is_within(definition, page.body):
            is_chosen |= page.body.get("id") in definition.collections
            links = page.links("child") + (page.links("item") if is_chosen else [])
            new = {link["href"] for link in links} - seen
            seen |= new
            todo += [(href, is_chosen) for href in sorted(new)]
        if len(seen) > MAX_ITEMS:
            raise TooLarge(f"the catalogue has over {MAX_ITEMS:,} files; narrow it with --bbox or --collection")


def is_within(definition: Definition, document: dict[str, Any]) -> bool:
    """Whether an item or a collection meets the area and the dates. What it does not say is not held against it."""
    extent, properties = document.get("extent") or {}, document.get("properties") or {}
    boxes = (extent.get("spatial") or {}).get("bbox") or [document.get("bbox")]
    own_period = [properties.get(f"{end}_datetime") or properties.get("datetime") for end in ("start", "end")]
    periods = (extent.get("temporal") or {}).get("interval") or [own_period]
    first, last = str(definition.captured_from or "0"), str(definition.captured_to or "9")
    return any(not (box and definition.bbox) or _meets(box, definition.bbox) for box in boxes) and any(
        str(start or first)[:10] <= last and first <= str(end or last)[:10] for start, end in periods
    )


def _meets(box: list[float], area: tuple[float, float, float, float]) -> bool:
    """A box may have heights, and either may cross the antimeridian."""
    (west, south), (east, north) = box[:2], box[len(box) // 2 :][:2]
    ours, theirs = ([(a, b)] if a <= b else [(a, 180), (-180, b)] for a, b in ((west, east), area[::2]))
    return south <= area[3] and area[1] <= north and any(a <= d and c <= b for a, b in ours for c, d in theirs)
