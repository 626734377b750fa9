"""Import a road network, or refresh the import of that name."""

from collections import Counter
from dataclasses import dataclass

import numpy as np
import shapely
from sqlalchemy import Connection

from ..db import imports, roads
from ..db.commit import Header, Proposal, commit
from ..db.connection import refresh_statistics
from ..optimizer.arrays import Floats
from ..optimizer.errors import Refused
from ..optimizer.grid import WORLD, Bounds, metres_per_unit, to_mercator
from ..optimizer.importing import refresh
from ..optimizer.importing.source import Feature, SourceNetwork
from ..optimizer.importing.superseding import REACH_M
from ..optimizer.network.edit import Edit
from .store import Store

EXTENT_MARGIN_M = 250.0  # a street just past the last imported one is still the owner's to accept


@dataclass
class ImportReport:
    new: int = 0  # features
    changed: int = 0
    gone: int = 0
    held_back: int = 0  # by a lock
    held_elsewhere: int = 0  # another import has the same line
    changeset: int | None = None


def import_network(store: Store, network: SourceNetwork, name: str, *, dry_run: bool = False) -> ImportReport:
    report = ImportReport()
    boxes = _boxes(network.features, EXTENT_MARGIN_M)
    extent = Bounds.of_points(boxes.reshape(-1, 2))

    def compare(connection: Connection) -> refresh.Difference:
        features = _not_held_elsewhere(connection, network.features, name)
        difference = refresh.compare(features, imports.known_features(connection, name))
        outdated = imports.load_features(connection, [difference.replaced[each.key] for each in difference.edited])
        refresh.keep_reordered(difference, outdated)
        if network.shapeless:
            refresh.check_not_shapeless(imports.load_features(connection, difference.gone), network.shapeless)
        report.changed, report.gone, report.held_back = map(
            len, (difference.replaced, difference.gone, difference.held_back)
        )
        report.new = len(difference.arriving) + len(difference.edited) - report.changed
        report.held_elsewhere = len(network.features) - len(features)
        return difference

    def propose(connection: Connection) -> Proposal:
        before, difference = imports.ids_in_force(connection), compare(connection)
        imports.give_ids(connection, difference.arriving + difference.edited)
        affected = difference.arriving + imports.load_features(connection, difference.outdated)
        edit = Edit(roads.in_boxes(connection, _boxes(affected, REACH_M)))
        stored = imports.load_features(connection, {road.feature for road in edit.roads.values() if road.feature})
        refresh.apply(edit, difference, stored, imports.rejected_lines(connection))
        revision = edit.revision()
        return Proposal(
            Header("import", name),
            revision,
            WORLD,  # a refresh can remove roads anywhere
            still_holds=lambda connection: before == imports.ids_in_force(connection),
            save_also=lambda connection, id: imports.save(
                connection, id if revision.changes else None, name, network, difference, extent
            ),
        )

    if dry_run:
        with store.engine.connect() as connection:
            compare(connection)
    elif changeset := commit(store.engine, propose):
        report.changeset = changeset
        refresh_statistics(store.engine)
    return report


def _boxes(features: list[Feature], margin_m: float) -> Floats:
    corners = to_mercator(shapely.bounds(shapely.from_wkb([feature.wkb for feature in features])).reshape(-1, 2, 2))
    return (corners + np.array([[-1], [1]]) * margin_m / metres_per_unit(corners[..., 1:])).reshape(-1, 4)


def _not_held_elsewhere(connection: Connection, features: list[Feature], name: str) -> list[Feature]:
    """Neighbouring extracts share the roads on their border. Sharing most is a newer edition under a new name."""
    if not (others := imports.shapes_of_others(connection, name)):
        return features
    holders = [others.get(feature.shape_digest) for feature in features]
    for other, count in Counter(filter(None, holders)).most_common(1):
        if count > len(features) / 2:
            raise Refused(f"most of these roads are in the import {other!r} already; to refresh it, give that --name")
    return [feature for feature, holder in zip(features, holders, strict=True) if not holder]
