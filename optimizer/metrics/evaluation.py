"""Score two files, or two folders of them."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path

from .. import outputs
from ..errors import BadInput
from .options import LineOptions
from .presets import preset_named
from .scores import Scores, mean_scores

RASTERS = (".tif", ".tiff", ".jp2", ".png", ".jpg", ".jpeg", ".webp", ".img", ".vrt", ".bmp", ".gif")
LINES = (".json", ".geojson", ".gpkg", ".shp", ".gdb", ".zip", ".fgb", ".parquet", ".geoparquet", ".pbf", ".osm")
PICTURES = (".png", ".webp", ".tif", ".tiff", ".bmp", ".gif", ".jpg", ".jpeg", ".pdf")

Pairs = Mapping[str, tuple[Path, Path]]


@dataclass
class Evaluation:
    scores: Scores  # for folders, the mean
    preset: str | None = None  # for graphs
    files: dict[str, Scores] = field(default_factory=dict)  # the rest is for folders
    published: Scores = field(default_factory=dict)  # graphs' means, as the preset's benchmark takes them
    unmatched: list[Path] = field(default_factory=list)


def evaluate(
    reference: Path | str,
    proposal: Path | str,
    preset: str | None = None,
    plot: Path | str | None = None,
    options: LineOptions | None = None,
) -> Evaluation:
    """Without a preset, the reference's size chooses one. For folders, each pair's name is added to `plot`'s."""
    reference, proposal = Path(reference), Path(proposal)
    pairs, unmatched = _match(reference, proposal)
    paths = [path for pair in pairs.values() for path in pair]
    rasters = [path for path in paths if path.suffix.lower() in RASTERS]
    if rasters and (graphs := [path for path in paths if path.suffix.lower() not in RASTERS]):
        raise BadInput(
            f"{rasters[0]} is a raster and {graphs[0]} is not; give two rasters or two graphs "
            "(`roadstream extract --mask` makes a graph of a mask)"
        )
    plots = _plots(Path(plot), pairs) if plot else {}
    if overwritten := {path.resolve() for path in plots.values()} & {path.resolve() for path in paths}:
        raise BadInput(f"{overwritten.pop()}: --plot would overwrite this input")
    result = _of_rasters(pairs, plots) if rasters else _of_graphs(pairs, plots, preset, options or LineOptions())
    if not _is_folder(reference):
        return Evaluation(result.scores, result.preset)
    result.unmatched = unmatched
    return result


def _plots(plot: Path, pairs: Pairs) -> dict[str, Path]:
    outputs.check(plot, PICTURES)
    return {name: plot.with_stem(f"{plot.stem}-{name}") if name else plot for name in pairs}


def _is_folder(path: Path) -> bool:
    return path.is_dir() and path.suffix.lower() != ".gdb"


def _match(reference: Path, proposal: Path) -> tuple[Pairs, list[Path]]:
    """The pairs by name, and the files that have no partner. Two files are one pair with no name."""
    for path in (reference, proposal):
        if not path.exists():
            raise BadInput(f"{path}: no such file or folder")
    if _is_folder(reference) != _is_folder(proposal):
        raise BadInput(f"{reference} and {proposal}: give two files or two folders, not one of each")
    if not _is_folder(reference):
        return {"": (reference, proposal)}, []
    truths, guesses = _by_name(reference), _by_name(proposal)
    pairs = {name: (path, guesses[name]) for name, path in truths.items() if name in guesses}
    if not pairs:
        raise BadInput(f"{reference} and {proposal}: no file in one has the name of a file in the other")
    return pairs, [path for name, path in (truths | guesses).items() if name not in pairs]


def _by_name(folder: Path) -> dict[str, Path]:
    found: dict[str, Path] = {}
    for path in sorted(folder.iterdir()):
        if path.suffix.lower() in RASTERS + LINES and not path.name.startswith("."):
            if (other := found.setdefault(path.stem, path)) != path:
                raise BadInput(f"{folder}: {other.name} and {path.name} share a name, so neither can be matched")
    if not found:
        raise BadInput(f"{folder}: the folder holds no rasters or line files")
    return found


# Each kind imports its own libraries, as loading the other's would take longer than the scoring.


def _of_rasters(pairs: Pairs, plots: Mapping[str, Path]) -> Evaluation:
    from .pixels import score_pixels
    from .raster_files import read_masks

    files = {}
    for name, pair in pairs.items():
        files[name] = score_pixels(masks := read_masks(*pair))
        if plots:
            from .plots import plot_masks

            plot_masks(masks, plots[name])
    return Evaluation(mean_scores(files.values()), files=files)


def _of_graphs(pairs: Pairs, plots: Mapping[str, Path], preset_name: str | None, options: LineOptions) -> Evaluation:
    from .graph_files import read_graphs
    from .graphs import lies_on_tile, preset_for, published_means, score_graphs

    graphs = {name: read_graphs(*pair, options) for name, pair in pairs.items()}
    preset = preset_named(preset_name) if preset_name else preset_for([pair.reference for pair in graphs.values()])
    files = {}
    for name, (reference, proposal, georeferenced) in graphs.items():
        on_tile = not georeferenced and lies_on_tile(reference, preset)
        files[name] = score_graphs(reference, proposal, preset, on_tile=on_tile)
        if plots:
            from .plots import plot_graphs

            plot_graphs(reference, proposal, plots[name])
    return Evaluation(mean_scores(files.values()), preset.name, files, published_means(files.values(), preset))
