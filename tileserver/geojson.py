"""Stream GeoJSON whose features are text already."""

from collections.abc import Iterable, Iterator


def feature_collection(features: Iterable[str], members: str = "") -> Iterator[str]:
    """One feature a line. `members` is more JSON for the collection, ending in a comma."""
    yield f'{{"type": "FeatureCollection", {members}"features": ['
    for index, feature in enumerate(features):
        yield f"{',' if index else ''}\n{feature}"
    yield "\n]}\n"
