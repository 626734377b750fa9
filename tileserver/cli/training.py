"""The `train` command."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from ...optimizer.errors import BadInput
from .opening import the_store
from .options import Bands, Crs, Device
from .reporting import progress_bars

if TYPE_CHECKING:
    from ...optimizer.training.reading import Centrelines, LabelRasters, Picture

VECTOR_SUFFIXES = (".geojson", ".gpkg", ".shp", ".fgb", ".parquet")


def train(
    imagery: Annotated[list[str], typer.Argument(help="Files or folders.", show_default=False)],
    out: Annotated[Path, typer.Option("--out", "-o", metavar="MODEL", help="The model file to write.")],
    labels: Annotated[
        Path | None, typer.Option(help="Label rasters named like the images, or centrelines. Without, it self-trains.")
    ] = None,
    from_map: Annotated[
        bool, typer.Option("--from-map", help="Take the stored map, with its reviews, as the labels.")
    ] = False,
    minutes: Annotated[float, typer.Option(help="How long to train, reading and validation aside.")] = 15,
    model: Annotated[
        str, typer.Option(metavar="M", help="The model to start from: default, fast, untrained or a file.")
    ] = "default",
    teacher: Annotated[str | None, typer.Option(metavar="M", help="A better model, to distil into this one.")] = None,
    resolution: Annotated[
        float | None, typer.Option(metavar="M", help="Metres per pixel, for images with no georeference.")
    ] = None,
    bands: Bands = None,
    crs: Crs = None,
    device: Device = "auto",
) -> None:
    """Adapt the road model to your own imagery. Run it again to resume."""
    from ...optimizer.imagery.finding import all_sources
    from ...optimizer.training.reading import Picture, is_label
    from ...optimizer.training.run import Run
    from .. import parsing

    for name, value in (("--minutes", minutes), ("--resolution", resolution)):
        if value is not None and not 0 < value < float("inf"):
            raise BadInput(f"{name}: {value:g} is not a positive number")
    if labels and from_map:
        raise BadInput("--from-map: give either this or --labels")
    pictures = [
        Picture(**vars(source) | parsing.reading(bands, crs), pixel_m=resolution)
        for source in all_sources(imagery)
        if not is_label(source)
    ]
    known = _labels(labels) if labels else _stored_map(pictures) if from_map else None
    run = Run(pictures, known, out, minutes, model, teacher, device)
    with progress_bars() as show:
        summary = run.train(show)
    print(f"{summary}\nReport: {run.report}\nTo use it: ROADSTREAM_MODEL={out}")


def _stored_map(pictures: list[Picture]) -> Centrelines:
    from ...db.known_ground import roads_and_barriers
    from ...optimizer.training.reading import Centrelines, bounds_of

    with the_store() as store, store.engine.connect() as connection:
        return Centrelines("the stored map", *roads_and_barriers(connection, bounds_of(pictures)))


def _labels(path: Path) -> LabelRasters | Centrelines:
    from ...optimizer.imagery.finding import EXTENSIONS, all_sources
    from ...optimizer.training.reading import Centrelines, LabelRasters

    files = sorted(path.rglob("*")) if path.is_dir() and path.suffix.lower() != ".gdb" else [path]
    if rasters := [str(file) for file in files if file.suffix.lower() in EXTENSIONS]:
        return LabelRasters(str(path), all_sources(rasters))
    if vectors := [file for file in files if file == path or file.suffix.lower() in VECTOR_SUFFIXES]:
        return Centrelines.read(str(path), vectors)
    raise BadInput(f"{path}: the folder holds neither label rasters nor centrelines")
