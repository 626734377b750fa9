"""The commands that need no database: `extract` and `segment`."""

from pathlib import Path
from typing import Annotated

import typer

from .options import Bands, Crs, Device, Imagery, IsMask
from .reporting import progress_bar

Model = Annotated[
    str | None, typer.Option(metavar="M", envvar="ROADSTREAM_MODEL", help="The road model: default, fast or a file.")
]


def extract(
    imagery: Imagery,
    out: Annotated[Path, typer.Option("--out", "-o", help="The roads. The format follows the extension.")],
    mask: IsMask = False,
    bands: Bands = None,
    crs: Crs = None,
    out_crs: Annotated[
        str | None, typer.Option(metavar="CRS", help="The coordinate system to write, if not WGS 84.")
    ] = None,
    model: Model = None,
    device: Device = "auto",
) -> None:
    """Extract one road graph from these files, with no database."""
    from ...optimizer import outputs
    from ...optimizer.allocator import keep_freed_memory
    from ...optimizer.file_extraction import extract_files
    from .. import parsing
    from ..exporting import graphs, rows

    keep_freed_memory()
    options = parsing.reading(bands, crs)
    parsing.crs(out_crs, "--out-crs")
    outputs.check(out, rows.SUFFIXES)
    with progress_bar("Extracting") as progress:
        graph = extract_files(*imagery, mask=mask, model=model, device=device, progress=progress, **options)
    length_m = graphs.write(out, graph, out_crs)
    print(f"{out}: {len(graph.ends):,} roads, {length_m / 1000:.2f} km")


def segment(
    image: Annotated[str, typer.Argument(help="A file, an XYZ folder or a URL.", show_default=False)],
    out: Annotated[Path, typer.Option("--out", "-o", metavar="MASK.tif", help="The GeoTIFF to write.")],
    bands: Bands = None,
    crs: Crs = None,
    model: Model = None,
    device: Device = "auto",
) -> None:
    """Write road probability, 0 to 255, on the image's own grid."""
    from ...optimizer.file_extraction import segment_file
    from .. import parsing

    with progress_bar("Segmenting") as progress:
        segment_file(image, out, model=model, device=device, progress=progress, **parsing.reading(bands, crs))
