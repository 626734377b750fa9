"""Score a graph or a mask against a reference."""

import gc
import json
import math
import sys
from collections.abc import Mapping
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from .reporting import print_rows

if TYPE_CHECKING:
    from ...optimizer.metrics.evaluation import Evaluation


def evaluate(
    reference: Annotated[Path, typer.Argument(help="The true lines or labels, or a folder.", show_default=False)],
    proposal: Annotated[Path, typer.Argument(help="The lines or mask to score, or a folder.", show_default=False)],
    preset: Annotated[
        str | None, typer.Option(help="For graphs: spacenet or cityscale. By default, the reference's size decides.")
    ] = None,
    as_json: Annotated[bool, typer.Option("--json", help="Print one JSON object.")] = False,
    plot: Annotated[Path | None, typer.Option(help="Draw both to this picture, with the misses marked.")] = None,
    layer: Annotated[str | None, typer.Option(help="The reference's layer, if it has several.")] = None,
    crs: Annotated[str | None, typer.Option(help="The coordinate system of reference lines that lack one.")] = None,
    proposal_layer: Annotated[str | None, typer.Option(help="As --layer, for the proposal.")] = None,
    proposal_crs: Annotated[str | None, typer.Option(help="As --crs, for the proposal.")] = None,
) -> None:
    """Score a road graph or a mask against a reference. Gives TOPO and APLS, or IoU, F1 and more, from 0 to 100."""
    gc.disable()  # passes over Numba's and SciPy's objects would take a fifth of the time
    from ...optimizer.metrics import evaluation
    from ...optimizer.metrics.options import LineOptions

    options = LineOptions(layer, crs, proposal_layer, proposal_crs)
    result = evaluation.evaluate(reference, proposal, preset, plot, options)
    if result.unmatched:
        print(f"Not scored, for want of a file of the same name: {_listed(result.unmatched)}", file=sys.stderr)
    (_print_json if as_json else _print_table)(result)


def _listed(paths: list[Path], most: int = 5) -> str:
    return ", ".join(map(str, paths[:most])) + (f" and {len(paths) - most} more" if len(paths) > most else "")


def _rounded(scores: Mapping[str, float]) -> dict[str, Any]:
    return {name: None if math.isnan(value) else round(value, 2) for name, value in scores.items()}


def _print_json(result: Evaluation) -> None:
    extras = {
        "preset": result.preset,
        "published": _rounded(result.published),
        "files": {name: _rounded(scores) for name, scores in result.files.items()},
        "unmatched": list(map(str, result.unmatched)),
    }
    print(json.dumps(_rounded(result.scores) | {name: value for name, value in extras.items() if value}))


def _print_table(result: Evaluation) -> None:
    if result.preset:
        print(f"Preset: {result.preset}")
    if not result.files:
        print_rows({"metric": 22, "value": 0}, ({"metric": k, "value": v} for k, v in _rounded(result.scores).items()))
        return
    columns = [name for name in result.scores if not name.startswith(("reference_", "apls_"))]
    rows = [*result.files.items(), ("mean", result.scores)]
    if result.published:
        rows.append(("mean as published", dict.fromkeys(columns, math.nan) | result.published))
    widths = {"file": max(len(name) for name, _ in rows)} | {name: max(len(name), 6) for name in columns}
    print_rows(widths, ({"file": name} | _rounded(scores) for name, scores in rows))
