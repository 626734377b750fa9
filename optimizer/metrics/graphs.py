"""The scores of a graph, and their published means."""

import math
from collections.abc import Collection

import numpy as np

from .apls import apls
from .line_graph import AnyGraph, LineGraph
from .presets import CITYSCALE, SPACENET, Preset, preset_named
from .scores import Scores, f1, mean, ratio
from .topo import topo

OVERHANG = 0.25  # of a tile's side: the benchmarks' roads run a little past their tiles


def preset_for(references: Collection[LineGraph]) -> Preset:
    """SpaceNet's for references of its size. City-Scale's shortest path would leave them few pairs."""
    span_m = max((np.ptp(graph.xy_m, axis=0).max() for graph in references if len(graph.xy_m)), default=0)
    return SPACENET if span_m <= SPACENET.tile_m * (1 + 2 * OVERHANG) else CITYSCALE


def lies_on_tile(graph: LineGraph, preset: Preset) -> bool:
    return bool((abs(graph.xy_m / preset.tile_m - 0.5) <= 0.5 + OVERHANG).all())


def score_graphs(
    reference: AnyGraph, proposal: AnyGraph, preset: Preset | str | None = None, *, on_tile: bool = False
) -> Scores:
    """`on_tile` says that both are in the pixels of one of the benchmark's tiles, whose border APLS leaves out."""
    reference, proposal = LineGraph.of(reference), LineGraph.of(proposal)
    preset = preset_named(preset) if isinstance(preset, str) else preset or preset_for([reference])
    precision, recall = topo(reference, proposal, preset)
    forward, backward = apls(reference, proposal, preset, on_tile=on_tile)
    scores = {
        "topo_precision": 100 * precision,
        "topo_recall": 100 * recall,
        "topo_f1": 100 * f1(precision, recall),
        "apls": 50 * (forward + (0 if math.isnan(backward) else backward)),  # a proposal with no paths has failed
        "apls_to_proposal": 100 * forward,
        "apls_to_reference": 100 * backward,
    }
    for prefix, graph in (("", proposal), ("reference_", reference)):
        (nodes, edges), km = graph.size, graph.length_km
        density = {"km": km, "nodes_per_km": ratio(nodes, km), "edges_per_km": ratio(edges, km)}
        scores |= {prefix + name: value for name, value in density.items()}
    return scores


def published_means(tiles: Collection[Scores], preset: Preset) -> Scores:
    """The means as the benchmark's own scripts take them, to set beside a paper's."""
    found = [tile for tile in tiles if not preset.drops_failures or tile["topo_f1"] > 0]
    means = {name: mean([tile[name] for tile in found]) for name in ("topo_precision", "topo_recall", "topo_f1")}
    if preset.drops_failures:
        means["topo_f1"] = f1(means["topo_precision"], means["topo_recall"])
        tiles = [tile for tile in tiles if not math.isnan(tile["apls_to_reference"])]
    return means | {"apls": mean([tile["apls"] for tile in tiles])}
