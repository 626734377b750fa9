"""Bring the roads of one import up to a newer file. A first import is a refresh of nothing."""

import itertools
import json
from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import NamedTuple

import numpy as np

from ..arrays import Floats
from ..errors import BadInput
from ..network import cutting
from ..network.edit import Edit
from ..network.overlap import line_of, running_along
from ..revision import Kind, Road
from .pieces import roads_of
from .source import Feature, vertices
from .superseding import rejoin, supersede


class Known(NamedTuple):
    """A feature of the import as it stands."""

    id: int
    shape_digest: str
    fields_digest: str
    locked: bool


@dataclass
class Difference:
    arriving: list[Feature] = field(default_factory=list)  # new, or with a new shape
    edited: list[Feature] = field(default_factory=list)  # with new fields only
    replaced: dict[str, int] = field(default_factory=dict)  # for the keys of those, the feature that each replaces
    gone: list[int] = field(default_factory=list)
    held_back: set[int] = field(default_factory=set)  # would have changed or gone, but have a locked road

    @property
    def outdated(self) -> list[int]:
        return [*self.replaced.values(), *self.gone]


def compare(features: list[Feature], known: Mapping[str, Known]) -> Difference:
    difference, keys = Difference(), {feature.key for feature in features}
    # Keys differ throughout when the id field does.
    unclaimed = defaultdict(list)
    for key in known.keys() - keys:
        unclaimed[known[key].shape_digest].append(known[key])
    for feature in features:
        shape = feature.shape_digest
        old = known.get(feature.key) or (unclaimed[shape].pop() if unclaimed.get(shape) else None)
        same_shape = old and old.shape_digest == shape
        if old and same_shape and old.fields_digest == feature.fields_digest:
            continue
        if old and old.locked:
            difference.held_back.add(old.id)
            continue
        (difference.edited if same_shape else difference.arriving).append(feature)
        if old:
            difference.replaced[feature.key] = old.id
    for old in itertools.chain(*unclaimed.values()):
        (difference.held_back.add if old.locked else difference.gone.append)(old.id)
    return difference


def keep_reordered(difference: Difference, outdated: list[Feature]) -> None:
    """Another order of the same fields changes their digest, but is no edit."""

    def meaning(feature: Feature) -> tuple[object, ...]:
        return feature.key, feature.source_id, feature.name, json.loads(feature.fields)

    stored, edited, difference.edited = {old.id: old for old in outdated}, difference.edited, []
    for feature in edited:
        if meaning(feature) == meaning(stored[difference.replaced[feature.key]]):
            del difference.replaced[feature.key]
        else:
            difference.edited.append(feature)


def check_not_shapeless(gone: list[Feature], shapeless: list[Feature]) -> None:
    """A feature that is still listed has more likely lost its line by mishap than its road on the ground."""
    ids, fields = {feature.source_id for feature in shapeless} - {None}, {feature.fields for feature in shapeless}
    for old in gone:
        if old.source_id in ids or old.fields in fields:
            raise BadInput(
                f"the feature {old.source_id or old.name or old.fields:.80} has lost its line. "
                "Mend it, or delete the feature if its road is gone"
            )


def apply(edit: Edit, difference: Difference, stored_features: list[Feature], rejected: Sequence[Floats]) -> None:
    """`edit` holds the outdated features' roads, and all that lie near those or near the arriving ones.

    `stored_features` are the features of those roads. Arriving and edited features have their new ids.
    """
    _hold_back_twins(edit, difference)
    leaving = set(difference.outdated) - {difference.replaced[feature.key] for feature in difference.edited}
    nodes = _open_junctions(edit, difference.arriving, stored_features, leaving)
    old_roads, new_roads = defaultdict(list), defaultdict(list)
    for road in sorted(edit.roads.values(), key=lambda road: road.span or ()):
        old_roads[road.feature].append(road)
    for feature in difference.edited:
        for road in old_roads[difference.replaced[feature.key]]:
            edit.put(replace(road, feature=feature.id), Kind.EDITED, "import")

    arrived = list(roads_of(edit, difference.arriving, nodes))
    barred = set(running_along(arrived, rejected))
    arrived = [road for road in arrived if road not in barred]
    for road in arrived:
        new_roads[road.feature].append(road)
    for feature in difference.arriving:
        _replace(edit, old_roads.pop(difference.replaced.get(feature.key, -1), []), new_roads[feature.id])
    for id in sorted(difference.gone):
        _replace(edit, old_roads[id], [])
    bereft = {node for road in edit.stored.values() if road.feature in leaving for node in road.nodes}
    rejoin(edit, bereft | supersede(edit, arrived))


def _hold_back_twins(edit: Edit, difference: Difference) -> None:
    """Without an id field, a locked feature that was redrawn looks like a new one beside it."""
    if held := [line_of(road) for road in edit.roads.values() if road.feature in difference.held_back]:
        new = [feature for feature in difference.arriving if feature.key not in difference.replaced]
        twins = {road.feature for road in running_along(list(roads_of(Edit([]), new, {})), held)}
        difference.arriving = [feature for feature in difference.arriving if feature.id not in twins]


def _open_junctions(
    edit: Edit, arriving: list[Feature], stored: list[Feature], leaving: set[int]
) -> dict[int, tuple[int, Floats]]:
    """Split the staying roads at each vertex that an arriving feature shares. Returns the nodes, by vertex key."""
    if not (arriving and stored):
        return {}
    _, _, owner, keys = vertices(stored)
    shared = np.isin(keys, vertices(arriving)[3])
    first = dict(
        zip((feature.id for feature in stored), np.searchsorted(owner, range(len(stored))).tolist(), strict=True)
    )
    nodes: dict[int, tuple[int, Floats]] = {}
    to_split = []
    for road in edit.roads.values():
        if road.feature is None or road.line is None:
            continue
        positions = cutting.positions(road)
        rows = first[road.feature] + positions.astype(int)
        wanted = {
            int(keys[rows[index]]): index for index in np.flatnonzero(shared[rows] & (positions % 1 == 0)).tolist()
        }
        for index, node in ((0, road.from_node), (len(rows) - 1, road.to_node)):
            if positions[index] % 1 == 0 and wanted.pop(int(keys[rows[index]]), None) is not None:
                nodes[int(keys[rows[index]])] = node, road.line[index]
        if wanted and road.feature not in leaving:  # even a locked one: its line stays, and the junction is the owner's
            to_split.append((road, sorted(wanted.items(), key=lambda item: item[1])))
    for road, places in to_split:
        parts = edit.split(road.id, [cutting.cut_at_vertex(road, index) for _, index in places], "junction")
        nodes |= {key: (part.to_node, part.curve[3]) for (key, _), part in zip(places, parts, strict=False)}
    return nodes


def _replace(edit: Edit, old: list[Road], new: list[Road]) -> None:
    """One feature's roads give way to their successors, which keep the ids where they plainly correspond."""
    if len(old) == len(new):
        heirs = dict(enumerate(old))
    else:
        by_nodes = {road.nodes: road for road in old}
        heirs = {index: by_nodes.pop(road.nodes) for index, road in enumerate(new) if road.nodes in by_nodes}
    for index, road in enumerate(new):
        if before := heirs.get(index):
            kind = Kind.EDITED if road.same_shape(before) else Kind.RESHAPED
            edit.put(replace(road, id=before.id, parents=before.parents, ancestors=before.ancestors), kind, "import")
        else:
            edit.put(road, Kind.ADDED, "import")
    succeeded = set(heirs.values())
    for road in old:
        if road not in succeeded:
            edit.remove(road.id, Kind.REMOVED, "import")
