"""The `source` commands."""

import json
import re
import threading
from typing import Annotated, Any

import typer

from ...optimizer.errors import BadInput
from .following import see_through
from .opening import the_store
from .options import Bands, Captured, Crs, IsMask, NoWait
from .reporting import or_exit, print_rows

source = typer.Typer(help="Poll folders, buckets, XYZ services and STAC searches.", no_args_is_help=True)
PROBLEMS_SHOWN = 10


def _option(metavar: str, help: str, *names: str) -> Any:
    return typer.Option(*names, metavar=metavar, help=help, show_default=False)


@source.command()
def add(
    location: Annotated[
        str,
        typer.Argument(
            help="A folder, s3://bucket/prefix, a URL with {z}/{x}/{y}, or a STAC URL. Write a secret as ${VARIABLE}.",
            show_default=False,
        ),
    ],
    name: Annotated[str | None, _option("NAME", "By default, from the location.", "--name")] = None,
    every: Annotated[str | None, _option("TIME", "How often to poll, as 30s, 10m, 6h or 7d.")] = None,
    captured: Captured = None,
    mask: IsMask = False,
    bands: Bands = None,
    crs: Crs = None,
    settle: Annotated[str | None, _option("TIME", "How long a file must stay unchanged; 10s by default.")] = None,
    bbox: Annotated[str | None, _option("W,S,E,N", "XYZ and STAC: the area, in degrees.")] = None,
    zoom: Annotated[int | None, _option("Z", "XYZ: by default, the lowest with pixels of 1 m or finer.")] = None,
    collection: Annotated[list[str] | None, _option("ID", "STAC: a collection to search; may be repeated.")] = None,
    asset: Annotated[str | None, _option("KEY", "STAC: the asset to take, if not the visual one.")] = None,
    captured_from: Annotated[str | None, _option("DATE", "STAC: only imagery from this day on.")] = None,
    captured_to: Annotated[str | None, _option("DATE", "STAC: only imagery up to this day.")] = None,
    header: Annotated[list[str] | None, _option("'NAME: VALUE'", "XYZ and STAC: a header to send.")] = None,
    rate: Annotated[float | None, _option("N", "The most requests in a second; 10 by default.")] = None,
    endpoint: Annotated[str | None, _option("URL", "S3: the server, if it is not Amazon's.")] = None,
    region: Annotated[str | None, _option("NAME", "S3: the bucket's region.")] = None,
    anonymous: Annotated[bool, typer.Option("--anonymous", help="S3: the bucket is public.")] = False,
) -> None:
    """Add a source. `up` and `worker` poll it."""
    from ...db import sources
    from .. import parsing
    from ..sources import tile_service
    from ..sources.definition import Definition, Kind

    definition = Definition.of(
        location,
        every_s=parsing.seconds("--every", every),
        captured=parsing.day("--captured", captured),
        is_mask=mask,
        **parsing.reading(bands, crs),
        settle_s=parsing.seconds("--settle", settle),
        bbox=parsing.sides(bbox) if bbox else None,
        zoom=zoom,
        collections=[id.strip() for ids in collection for id in ids.split(",")] if collection else None,
        asset=asset,
        captured_from=parsing.day("--captured-from", captured_from),
        captured_to=parsing.day("--captured-to", captured_to),
        headers=dict(map(_header, header)) if header else None,
        rate=rate,
        endpoint=endpoint,
        region=region,
        anonymous=anonymous or None,
    )
    name, extent = parsing.label("--name", name) or definition.default_name, ""
    if definition.kind == Kind.XYZ:
        patches = tile_service.patches(definition)
        extent = f", {sum(patch.count for patch in patches):,} tiles at zoom {patches[0].z}"
    with the_store() as store, store.engine.begin() as connection:
        sources.add(connection, name, definition.model_dump(mode="json", exclude_unset=True))
    print(f"Added {name} ({definition.kind}{extent}). `up` and `worker` poll it every {_span(definition.every_s)}.")


def _header(text: str) -> tuple[str, str]:
    if not (match := re.fullmatch(r"([A-Za-z0-9_-]+): *([ -~]+)", text.strip())):
        raise BadInput("--header: must be 'Name: value', in ASCII")
    return match[1], match[2]


def _span(seconds: float) -> str:
    unit, size = next((pair for pair in (("d", 86400), ("h", 3600), ("m", 60)) if seconds % pair[1] == 0), ("s", 1))
    return f"{seconds / size:g}{unit}"


@source.command("list")
def list_sources(
    as_json: Annotated[bool, typer.Option("--json", help="Print JSON, with every problem.")] = False,
) -> None:
    """List the sources, what each has given, and what is wrong."""
    from ...db import sources

    rows: list[dict[str, Any]] = []
    with the_store() as store, store.engine.connect() as connection:
        for stored in sources.named(connection):
            taken, problems = sources.tally(connection, stored.id)
            times = {"last_poll": stored.last_poll, "next_poll": stored.next_poll}
            facts = {"name": stored.name, **stored.definition, "taken": taken, "error": stored.error}
            rows.append(
                facts
                | {"problems": problems}
                | {at: time and time.isoformat(timespec="seconds") for at, time in times.items()}
            )
    if as_json:
        return print(json.dumps(rows, indent=2))
    widths = {"name": max((len(row["name"]) for row in rows), default=4), "kind": 6, "every": 5, "taken": 6}
    print_rows(widths | {"last_poll": 25, "location": 0}, (row | {"every": _span(row["every_s"])} for row in rows))
    for row in rows:
        problems = list(dict.fromkeys(filter(None, [row["error"], *row["problems"]])))
        for problem in problems[:PROBLEMS_SHOWN]:
            print(f"{row['name']}: {problem}")
        if len(problems) > PROBLEMS_SHOWN:
            print(f"{row['name']}: and {len(problems) - PROBLEMS_SHOWN:,} more, which --json lists")
    return None


@source.command()
def remove(name: Annotated[str, typer.Argument(help="As `source list` shows it.", show_default=False)]) -> None:
    """Stop polling a source. The map keeps what came from it."""
    from ...db import sources

    with the_store() as store, store.engine.begin() as connection:
        sources.remove(connection, name)
    print(f"Removed {name}.")


@source.command("poll")
def poll_now(
    name: Annotated[str | None, typer.Argument(help="By default, every source.", show_default=False)] = None,
    no_wait: NoWait = False,
) -> None:
    """Poll now, and update the map."""
    from ...db import sources
    from ..sources.poll import poll

    all_good = True
    with the_store() as store:
        with store.engine.connect() as connection:
            names = [stored.name for stored in sources.named(connection, name)]
        if not names:
            raise BadInput("there is no source to poll; see `roadstream source add`")
        for each in names:
            if not (report := poll(store, each, threading.Event())):
                print(f"{each}: another process is polling it now")
                continue
            print(f"{each}: {report.taken:,} new or changed", flush=True)
            all_good &= see_through(store, report.jobs, no_wait) and not report.problems  # the poll has logged them
    or_exit(all_good)
