"""Imported networks: their features, extents and barriers."""

from collections.abc import Iterable, Sequence
from typing import Any

import shapely
from sqlalchemy import Connection, Row, func, insert, select, update

from ..optimizer.arrays import Floats
from ..optimizer.grid import Bounds, to_mercator
from ..optimizer.importing.refresh import Difference, Known
from ..optimizer.importing.source import Feature, SourceNetwork, digest
from . import geometry
from .connection import among, copy_rows
from .roads import standing
from .schema import barriers, feature_ids, features, imports, roads

_COLUMNS = ("key", "wkb", "fields", "source_id", "name", "road_class", "osm_nodes", "id")  # those of a Feature


def in_force(connection: Connection) -> Sequence[Row[*tuple[Any, ...]]]:
    return connection.execute(select(imports).where(imports.c.until.is_(None)).order_by(imports.c.id)).all()


def ids_in_force(connection: Connection) -> set[int]:
    return set(connection.scalars(select(imports.c.id).where(imports.c.until.is_(None))))


def field_types(connection: Connection) -> list[dict[str, str]]:
    """Of every edition of every import, since the past can be exported too."""
    return list(connection.scalars(select(imports.c.field_types).order_by(imports.c.id.desc())))


def known_features(connection: Connection, name: str) -> dict[str, Known]:
    locked = set(connection.scalars(select(roads.c.feature).where(standing(None), roads.c.locked)))
    query = select(*features.c["key", "id", "shape_digest", "fields_digest"])
    rows = connection.execute(query.where(features.c.until.is_(None), features.c.import_name == name))
    return {key: Known(id, shape, fields, id in locked) for key, id, shape, fields in rows}


def shapes_of_others(connection: Connection, name: str) -> dict[str, str]:
    """The name of the other import that holds each shape digest."""
    query = select(features.c.shape_digest, features.c.import_name)
    return dict(connection.execute(query.where(features.c.until.is_(None), features.c.import_name != name)).all())


def load_features(connection: Connection, ids: Iterable[int]) -> list[Feature]:
    return [Feature(*row) for row in connection.execute(select(*features.c[_COLUMNS]).where(among(features.c.id, ids)))]


def give_ids(connection: Connection, new: Sequence[Feature]) -> None:
    ids = connection.scalars(select(feature_ids.next_value()).select_from(func.generate_series(1, len(new))))
    for feature, id in zip(new, ids, strict=True):
        feature.id = id


def save(
    connection: Connection,
    changeset: int | None,
    name: str,
    network: SourceNetwork,
    difference: Difference,
    extent: Bounds,
) -> None:
    """Without a changeset, since no road changed, this edition takes the place of the last one."""
    earlier = next((row for row in in_force(connection) if row.name == name), None)
    since, until = changeset or (earlier.reopened or earlier.since if earlier else 0), changeset or 0
    connection.execute(update(features).where(among(features.c.id, difference.outdated)).values(until=until))
    rows = (
        (
            since,
            name,
            feature.shape_digest,
            feature.fields_digest,
            *(getattr(feature, column) for column in _COLUMNS),
        )
        for feature in difference.arriving + difference.edited
    )
    copy_rows(connection, features.name, ("since", "import_name", "shape_digest", "fields_digest", *_COLUMNS), rows)

    barriers_digest = digest(*(wkb + str(reach_m).encode() for wkb, reach_m in network.barriers))
    connection.execute(update(imports).where(imports.c.until.is_(None), imports.c.name == name).values(until=until))
    row = insert(imports).values(
        since=since,
        name=name,
        attribution=network.attribution or (earlier and earlier.attribution),
        id_field=network.id_field,
        extent=geometry.envelope(extent),
        field_types=network.field_types,
        restrictions=network.restrictions,
        barriers_digest=barriers_digest,
    )
    connection.execute(row)
    if not earlier or earlier.barriers_digest != barriers_digest:
        connection.execute(
            update(barriers).where(barriers.c.until.is_(None), barriers.c.import_name == name).values(until=until)
        )
        lines = shapely.transform(shapely.from_wkb([wkb for wkb, _ in network.barriers]), to_mercator)
        lines_and_reaches = zip(geometry.hex_ewkb(lines), (reach_m for _, reach_m in network.barriers), strict=True)
        copy_rows(
            connection,
            barriers.name,
            ("since", "import_name", "geom", "reach_m"),
            ((since, name, *pair) for pair in lines_and_reaches),
        )


def extents_in(connection: Connection, bounds: Bounds) -> list[Bounds]:
    query = select(func.ST_AsBinary(imports.c.extent)).where(imports.c.until.is_(None))
    found = connection.scalars(
        query.where(imports.c.extent.intersects(geometry.envelope(bounds))).order_by(imports.c.id)
    )
    return [Bounds(*shapely.from_wkb(wkb).bounds) for wkb in found]


def barriers_in(connection: Connection, bounds: Bounds) -> list[tuple[Floats, float]]:
    """Lines, and their reach in metres."""
    query = select(func.ST_AsBinary(barriers.c.geom), barriers.c.reach_m).where(barriers.c.until.is_(None))
    rows = connection.execute(query.where(barriers.c.geom.intersects(geometry.envelope(bounds))))
    return [(line, reach_m) for wkb, reach_m in rows for line in geometry.lines_of([wkb])]


def rejected_lines(connection: Connection) -> list[Floats]:
    """Of the imported roads that a person has rejected."""
    query = select(func.ST_AsBinary(barriers.c.geom)).where(barriers.c.until.is_(None), barriers.c.bars_imports)
    return geometry.lines_of(connection.scalars(query))


def id_field(connection: Connection, name: str) -> str | None:
    return next((row.id_field for row in in_force(connection) if row.name == name), None)
