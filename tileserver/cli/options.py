"""Arguments that several commands take."""

from typing import Annotated

import typer

Imagery = Annotated[list[str], typer.Argument(help="Files, folders or URLs.", show_default=False)]
IsMask = Annotated[bool, typer.Option("--mask", help="The files hold road probabilities, not imagery.")]
Bands = Annotated[str | None, typer.Option(metavar="R,G,B", help="The red, green and blue bands, from 1.")]
Crs = Annotated[
    str | None, typer.Option("--crs", metavar="CRS", help="The coordinate system of files that name none: EPSG:2249.")
]
Captured = Annotated[
    str | None, typer.Option(metavar="DATE", help="When the imagery was taken, as 2026-05-31. Overrides its metadata.")
]
NoWait = Annotated[bool, typer.Option("--no-wait", help="Only queue the work, for a worker to take.")]
Device = Annotated[str, typer.Option(envvar="ROADSTREAM_DEVICE", help="auto, cpu, cuda or cuda:N.")]
