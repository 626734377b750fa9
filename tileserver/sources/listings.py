"""From a listing of files, in a folder or a bucket, to the groups that are new and no longer being written."""

from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping
from functools import partial
from pathlib import Path, PurePosixPath
from typing import NamedTuple

from ...optimizer.grid import CELL_ZOOM
from ...optimizer.imagery.finding import WORLD_FILES, is_imagery
from ...optimizer.imagery.patches import cell_of
from ...optimizer.imagery.tile_sets import TMS_MARK, tile_of
from .items import Fetched, Item, Visit, digest

SIDE_CARS = (*WORLD_FILES, ".prj", ".aux.xml", ".msk", ".imd")
Listing = Mapping[PurePosixPath, str]  # each file's full path, and what changes when it does


class Group(NamedTuple):
    """An image, or the XYZ tiles of one cell, with the files that say how to read them."""

    key: str
    version: str
    images: tuple[PurePosixPath, ...]
    side_cars: tuple[PurePosixPath, ...]

    @property
    def delivery(self) -> PurePosixPath:
        """What settles as one. A folder of tiles does: the file that says which way its rows count may come last."""
        return self.images[0].parents[2] if tile_of(self.images[0]) else self.images[0]


def listed_items(
    visit: Visit, list_files: Callable[[], Listing], fetch: Callable[[Group, Path], Fetched]
) -> list[Item]:
    """Two looks tell whether a file is still growing. Its time would not: copies keep it, and clocks differ."""
    groups = list(_groups(list_files()))
    ready = {group for group in groups if visit.versions.get(group.key) != group.version}
    if ready and visit.definition.settle_s:
        visit.sleep(visit.definition.settle_s)
        moving = {group.delivery for group in set(groups) ^ set(_groups(list_files()))}
        ready = {group for group in ready if group.delivery not in moving}
    return [Item(group.key, partial(fetch, group) if group in ready else None) for group in groups]


def _groups(files: Listing) -> Iterator[Group]:
    images, side_cars = defaultdict(list), defaultdict(list)
    for path in sorted(files, key=str):
        if tile := tile_of(path):
            if tile[0] >= CELL_ZOOM:  # lower zooms only repeat the others, too coarsely
                images[f"{path.parents[2]}/{'/'.join(map(str, cell_of(*tile)))}"].append(path)
        elif is_imagery(path):
            images[str(path)].append(path)
        elif suffix := next(filter(path.name.lower().endswith, SIDE_CARS), None):
            side_cars[str(path).lower().removesuffix(suffix)].append(path)
    for key, members in images.items():
        names = (str(name).lower() for path in members for name in (path, path.with_suffix("")))
        beside = [side_car for name in names for side_car in side_cars.get(name, ())]
        if tile_of(members[0]) and (mark := members[0].parents[2] / TMS_MARK) in files:
            beside.append(mark)
        version = digest([(str(path), files[path]) for path in members + beside])
        yield Group(key.encode(errors="backslashreplace").decode(), version, tuple(members), tuple(beside))
