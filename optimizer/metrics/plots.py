"""Pictures of a reference and a proposal together, with their differences marked."""

from collections.abc import Mapping
from pathlib import Path

import numpy as np
from PIL import Image, ImageDraw, ImageFont
from scipy.spatial import KDTree

from ..arrays import Bools
from .line_graph import LineGraph
from .pixels import Masks
from .topo import RULES

# Vermilion and blue stay apart for colour-blind readers.
PAPER, IGNORED, PALE, INK, MISSED, EXTRA = "#ffffff", "#f3ecc8", "#c8c8c8", "#303030", "#e0400a", "#0a72e0"
SIDES_PX = (1000, 3000)  # between these, a graph is drawn at one pixel a metre
MARGIN_PX, LEGEND_PX = 12, 36
SUPERSAMPLING = 2  # Pillow does not smooth lines


def plot_graphs(reference: LineGraph, proposal: LineGraph, path: Path) -> None:
    truth, guess = reference.densified, proposal.densified
    xy_m = np.concatenate([truth.xy_m, guess.xy_m]) if len(truth.xy_m) + len(guess.xy_m) else np.eye(2)
    corner_m, span_m = xy_m.min(0), np.ptp(xy_m, axis=0)
    scale = np.clip(span_m.max(), *SIDES_PX) / span_m.max()
    width, height = (SUPERSAMPLING * (span_m * scale + 2 * MARGIN_PX).astype(int)).tolist()
    image = Image.new("RGB", (width, height), PAPER)
    pen, missed, extra = ImageDraw.Draw(image), _far_from(truth, guess), _far_from(guess, truth)
    layers = ((truth, ~missed, PALE, 6), (truth, missed, MISSED, 4), (guess, ~extra, INK, 1), (guess, extra, EXTRA, 4))
    for graph, chosen, colour, width_px in layers:
        ends_px = SUPERSAMPLING * ((graph.xy_m[graph.segments[chosen]] - corner_m) * scale + MARGIN_PX)
        for line in ends_px.reshape(-1, 4).tolist():
            pen.line(line, colour, SUPERSAMPLING * width_px)
    legend = {"reference": PALE, "proposal": INK, "missed": MISSED, "not in the reference": EXTRA}
    _save(image.reduce(SUPERSAMPLING), legend, path)


def plot_masks(masks: Masks, path: Path) -> None:
    kinds = masks.reference + np.uint8(2) * masks.proposal
    kinds[~masks.scored] = 4
    image = Image.fromarray(kinds)
    image.putpalette(bytes.fromhex("".join(colour[1:] for colour in (PAPER, MISSED, EXTRA, INK, IGNORED))))
    _save(image, {"both": INK, "missed": MISSED, "not in the reference": EXTRA, "not scored": IGNORED}, path)


def _far_from(graph: LineGraph, other: LineGraph) -> Bools:
    """The segments that TOPO could match to nothing."""
    gaps_m, _ = KDTree(other.xy_m).query(graph.xy_m[graph.segments].mean(1), distance_upper_bound=RULES.tolerance_m)
    return np.isinf(gaps_m)


def _save(image: Image.Image, legend: Mapping[str, str], path: Path) -> None:
    font, middle = ImageFont.load_default(16), image.height + LEGEND_PX // 2
    lefts = np.cumsum([MARGIN_PX, *(font.getlength(name) + 50 for name in legend)]).tolist()
    page = Image.new("RGB", (max(image.width, int(lefts[-1])), image.height + LEGEND_PX), PAPER)
    page.paste(image)
    pen = ImageDraw.Draw(page)
    for left, (name, colour) in zip(lefts, legend.items(), strict=False):
        pen.line((left, middle, left + 22, middle), colour, 8)
        pen.text((left + 28, middle), name, INK, font, anchor="lm")
    page.save(path)
