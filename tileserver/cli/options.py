"""Arguments that several commands take."""

from typing import Annotated

import typer

Imagery = Annotated[list[str], typer.Argument(help="Files, folders or URLs.", show_default=False)]
IsMask = Annotated[bool, typer.Option("--mask", help="The files hold road probabilities, not imagery.")]
Bands = Annotated[str | None, typer.Option(metavar="R,G,B", help="The red, green and blue bands, from 1.")]
Device = Annotated[str, typer.Option(envvar="ROADSTREAM_DEVICE", help="auto, cpu, cuda or cuda:N.")]
