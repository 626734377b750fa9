"""Write the map to a file."""

from collections.abc import Iterable, Iterator
from pathlib import Path

from ..db.filters import Filters, Moment
from ..db.roads import road_features
from ..optimizer.errors import BadInput
from .store import Store


def feature_collection(features: Iterable[str]) -> Iterator[str]:
    """GeoJSON in pieces, one feature a line."""
    yield '{"type": "FeatureCollection", "features": ['
    for index, feature in enumerate(features):
        yield f"{',' if index else ''}\n{feature}"
    yield "\n]}\n"


def export(store: Store, out: Path, filters: Filters, at: Moment | None) -> int:
    """Returns the number of roads. `out` is replaced only once the new file is whole."""
    if out.suffix.lower() not in (".geojson", ".json"):
        raise BadInput(f"{out}: the format follows the extension, which must be .geojson")
    if not out.parent.is_dir():
        raise BadInput(f"{out}: the folder {out.parent} does not exist")
    partial = out.with_name(f".{out.name}.partial")
    try:
        with store.engine.connect() as connection, partial.open("w", encoding="utf-8") as file:
            pieces = feature_collection(feature for _, feature in road_features(connection, filters, at))
            count = sum(file.write(piece) > 0 for piece in pieces) - 2
        partial.replace(out)
    finally:
        partial.unlink(missing_ok=True)
    return count
