"""TOPO (Biagioni and Eriksson, 2012): whether the same places can be reached from points along the roads."""

import heapq
import math
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from scipy.spatial import KDTree

from ..arrays import Floats, Ints, norm
from .line_graph import LineGraph, separation, to_degrees
from .presets import Preset
from .topo_matching import count_matches
from .topo_sampling import sampler


@dataclass(frozen=True)
class TopoRules:
    """The official scripts' values, the same for both presets."""

    seed_spacing_degrees: float = 0.0005  # a chain under half of this gets no seed
    step_m: float = 5.55555  # between samples
    tolerance_m: float = 11.1111  # from a seed to the proposal, and between matched samples
    pairing_turn: float = 0.04  # 1 − |cos|, about 16°
    matching_turn: float = 0.29  # about 45°
    twin_m: tuple[float, float] = (0.8386, -1.1111)  # a reference road may be drawn once for each direction
    sure_precision: float = 0.9  # a seed this precise is never thinned out
    rival_box_m: float = 33.3333  # seeds are rivals within this on both axes,
    rival_path_m: float = 22.2222  # and within this along the proposal


RULES = TopoRules()


class Seeds(NamedTuple):
    xy_m: Floats  # (K, 2)
    segments: Ints  # (K, 2) nodes of the graph that they are on or beside


def topo(reference: LineGraph, proposal: LineGraph, preset: Preset) -> tuple[float, float]:
    """Precision and recall, 0 to 1. Both are NaN if the reference has no road long enough for a seed."""
    seeds = _seeds(reference)
    if not len(seeds.xy_m):
        return math.nan, math.nan
    paired, beside = _pair(seeds, reference, proposal)
    if not len(paired):
        return 0.0, 0.0
    in_reference, in_proposal = (sampler(graph, RULES.step_m, preset.radius_m) for graph in (reference, proposal))
    precision, recall = np.empty((2, len(paired)))
    for index, (xy_m, own, other) in enumerate(zip(beside.xy_m, seeds.segments[paired], beside.segments, strict=True)):
        holes, marbles = in_reference(xy_m, own), in_proposal(xy_m, other)
        single, twinned = count_matches(marbles, holes, RULES.tolerance_m, RULES.matching_turn, RULES.twin_m)
        precision[index], recall[index] = twinned / len(marbles), single / len(holes)
    kept = _thin(beside, precision, proposal)
    return float(precision[kept].mean()), float(recall[kept].sum() / len(seeds.xy_m))


def _seeds(graph: LineGraph) -> Seeds:
    chains = [chain for chain in graph.chains if graph.degree[chain[0]] != 2]
    chains += [chain[::-1] for chain in chains if len(chain) == 2]  # the scripts find these from both ends
    degrees, spacing = to_degrees(graph.xy_m), RULES.seed_spacing_degrees
    shares, segments = [np.empty(0)], [np.empty((0, 2), int)]
    for chain in map(np.array, chains):
        reached = np.concatenate([[0], separation(degrees[chain[:-1]], degrees[chain[1:]]).cumsum()])
        if reached[-1] >= spacing / 2:
            count = max(1, int(reached[-1] / spacing))
            at = np.arange(1, count + 1) / (count + 1) * reached[-1]
            # Both ends count, so a position exactly on a vertex gives two seeds.
            seed, step = np.nonzero((reached[:-1] <= at[:, None]) & (at[:, None] <= reached[1:]))
            shares.append((at[seed] - reached[step]) / (reached[step + 1] - reached[step]))
            segments.append(np.column_stack([chain[step], chain[step + 1]]))
    share, ends = np.concatenate(shares)[:, None], np.concatenate(segments)
    return Seeds(graph.xy_m[ends[:, 0]] * (1 - share) + graph.xy_m[ends[:, 1]] * share, ends)


def _pair(seeds: Seeds, reference: LineGraph, proposal: LineGraph) -> tuple[Ints, Seeds]:
    """The seeds that have a parallel segment of the proposal nearby, and those seeds beside the nearest such."""
    start, end = proposal.xy_m[proposal.segments].transpose(1, 0, 2)
    length_m = norm(end - start)
    near = KDTree(seeds.xy_m).query_ball_point((start + end) / 2, length_m / 2 + RULES.tolerance_m)
    seed = np.array([seed for found in near for seed in found], int)
    segment = np.repeat(np.arange(len(near)), [len(found) for found in near])
    heading, offset = ((end - start) / length_m[:, None])[segment], seeds.xy_m[seed] - start[segment]
    gap_m = norm(offset - heading * (offset * heading).sum(1).clip(0, length_m[segment])[:, None])
    own = np.diff(reference.xy_m[seeds.segments[seed]], axis=1)[:, 0]
    cosine = (own * heading).sum(1) / norm(own)
    fits = np.flatnonzero((gap_m < RULES.tolerance_m) & (1 - abs(cosine) < RULES.pairing_turn))
    fits = fits[np.argsort(gap_m[fits], kind="stable")]
    paired, nearest = np.unique(seed[fits], return_index=True)
    ends = proposal.segments[segment[fits[nearest]]]
    # The scripts take either direction. The reference's own makes equal graphs give equal samples.
    return paired, Seeds(seeds.xy_m[paired], np.where(cosine[fits[nearest], None] > 0, ends, ends[:, ::-1]))


def _thin(seeds: Seeds, precision: Floats, proposal: LineGraph) -> list[int]:
    """Keeps one proposed road from answering for several of the reference."""
    boxed = KDTree(seeds.xy_m).query_ball_point(seeds.xy_m, RULES.rival_box_m, p=np.inf)
    gaps_m = norm(proposal.xy_m[seeds.segments] - seeds.xy_m[:, None])
    places = [dict(zip(*pair, strict=True)) for pair in zip(seeds.segments.tolist(), gaps_m.tolist(), strict=True)]
    kept = set[int]()
    for seed in np.argsort(precision, kind="stable")[::-1].tolist():
        rivals = (rival for rival in boxed[seed] if rival in kept)
        if precision[seed] >= RULES.sure_precision or not any(
            _are_rivals(proposal, places[rival], places[seed]) for rival in rivals
        ):
            kept.add(seed)
    return sorted(kept)


def _are_rivals(graph: LineGraph, kept: dict[int, float], other: dict[int, float]) -> bool:
    """Each place is its segment's two nodes, with its distance from each."""
    first = next(iter(kept))
    if kept.keys() == other.keys():
        return abs(kept[first] - other[first]) < RULES.rival_path_m
    queue, settled = sorted((kept[first], node) for node in kept), set[int]()  # the scripts use one distance for both
    while queue and queue[0][0] < RULES.rival_path_m:
        walked_m, node = heapq.heappop(queue)
        if walked_m + other.get(node, math.inf) < RULES.rival_path_m:
            return True
        settled.add(node)
        for onward in set(graph.neighbours(node)) - settled:
            heapq.heappush(queue, (walked_m + math.dist(graph.xy_m[node], graph.xy_m[onward]), onward))
    return False
