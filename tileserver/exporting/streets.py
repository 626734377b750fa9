"""Changes as a list of streets."""

import statistics
from collections import Counter, defaultdict
from collections.abc import Iterator

import numpy as np
import shapely
from sqlalchemy import Connection

from ...db import exports, imports
from ...db.filters import Filters, Moment
from ...db.geometry import lines_of
from ...optimizer.grid import to_lonlat
from ...optimizer.network.streets import chain
from ...optimizer.precision import DIGITS
from ...optimizer.revision import Kind
from .rows import Row

COLUMNS = {
    **{"kind": "text", "reason": "text", "status": "text", "length_m": "float", "confidence": "float", "name": "text"},
    **{"source_id": "text", "joins_name": "text", "joins_id": "text", "captured": "date", "survey": "text"},
    **{"changeset": "int", "lon": "float", "lat": "float", "roads": "text", "width_m": "float"},
}


def changed_streets(connection: Connection, filters: Filters, at: Moment | None) -> Iterator[Row]:
    alike = defaultdict(list)
    for edge in exports.changed_roads(connection, filters, at):
        if not filters.statuses or edge.status in filters.statuses:
            alike[edge.kind, edge.status, edge.feature].append(edge)
    for (kind, status, feature), edges in alike.items():
        own = imports.load_features(connection, [feature])[0] if feature else None
        lines = lines_of(edge.line for edge in edges)
        for street in chain([(edge.from_node, edge.to_node) for edge in edges], lines):
            parts = [edges[index] for index, _ in street]
            length_m = sum(part.length_m for part in parts)
            confidence = sum(part.confidence * part.length_m for part in parts) / max(length_m, 0.01)
            if length_m < (filters.min_length_m or 0) or confidence < (filters.min_confidence or 0):
                continue
            pieces = [lines[index][::-1] if backwards else lines[index] for index, backwards in street]
            nodes = shapely.multipoints([pieces[0][0], *(piece[-1] for piece in pieces)])
            joins = [other for other in exports.features_at(connection, nodes, at) if other.id != feature]
            lonlat = to_lonlat(np.vstack([pieces[0][:1], *(piece[1:] for piece in pieces)])).round(DIGITS)
            middle = shapely.LineString(lonlat).interpolate(0.5, normalized=True)
            reasons, latest = Counter[str](), max(parts, key=lambda part: part.changeset)
            for part in parts:
                reasons[part.reason] += part.length_m
            properties = {
                "kind": kind,
                "reason": reasons.most_common(1)[0][0],
                "status": None if kind in (Kind.REMOVED, Kind.REJECTED) else status,
                "length_m": round(length_m, 1),
                "confidence": round(confidence, 2),
                "name": own and own.name,
                "source_id": own and own.source_id,
                "joins_name": "; ".join(dict.fromkeys(other.name for other in joins if other.name)) or None,
                "joins_id": "; ".join(other.source_id for other in joins if other.source_id) or None,
                "captured": latest.captured and latest.captured.isoformat(),
                "survey": latest.survey,
                "changeset": latest.changeset,
                "lon": round(middle.x, 6),
                "lat": round(middle.y, 6),
                "roads": [part.id for part in parts],
                "width_m": _mean_width_m(parts),
            }
            yield Row(parts[0].id, [lonlat.tolist()], False, properties)


def _mean_width_m(edges: list[exports.AnyRow]) -> float | None:
    if not (measured := [(edge.width_m, max(edge.length_m, 0.01)) for edge in edges if edge.width_m]):
        return None
    widths_m, lengths_m = zip(*measured, strict=True)
    return round(statistics.fmean(widths_m, lengths_m), 1)
